// Implements the devices, contexts and shared workspace of xmedia_cl.h.

#include "client/xmedia/boundary.h"

namespace {

using namespace npud;
using namespace npud::xmedia;

// The workspace is process-wide, because programs register it on one context and read it on others.
struct Workspace : client::ApiObject {
  static constexpr client::HandleKind kKind{"workspace"};

  Mutex mutex;
  xmedia_cl_context owner NPUD_GUARDED_BY(mutex) = nullptr;
  void* address NPUD_GUARDED_BY(mutex) = nullptr;
  uint32_t size NPUD_GUARDED_BY(mutex) = 0;
};

// Returns the device's number. An id is that number plus one, so that no id is null.
uint32_t NumberOf(xmedia_cl_device_id id) {
  const uint64_t number = Raw(ToHandle(id)) - 1;
  if (number >= Cl().Connect()->device_count())
    throw Error(Code::kUnknownDevice, "the device id is not from xmedia_cl_get_device_ids");
  return static_cast<uint32_t>(number);
}

void CheckContext(xmedia_cl_context context) { Find<Context>(context, XMEDIA_CL_INVALID_CONTEXT); }

}  // namespace

xmedia_cl_s32 xmedia_cl_init() {
  return Guarded(__func__, [] { Cl().Init(); });
}

xmedia_cl_s32 xmedia_cl_uninit() {
  return Guarded(__func__, [] {
    Cl().CheckInitialised();
    Cl().Exit();
  });
}

xmedia_cl_s32 xmedia_cl_get_device_ids(xmedia_cl_device_type_e type, xmedia_cl_device_id* devices,
                                       xmedia_cl_u32* count) {
  return Guarded(__func__, [&] {
    Required(count, "count");
    if (type != XMEDIA_CL_DEVICE_NPU && type != XMEDIA_CL_DEVICE_ALL) {
      throw VendorError(XMEDIA_CL_INVALID_DEVICE_TYPE,
                        "each of the daemon's devices counts as an NPU; ask for those, or for all");
    }
    const uint32_t all = Cl().Connect()->device_count();
    // The array has room for the count that the first call gave, or for fewer if `count` says so.
    *count = devices != nullptr && *count != 0 ? std::min(*count, all) : all;
    for (uint32_t i = 0; devices != nullptr && i < *count; ++i)
      devices[i] = ToPointer<xmedia_cl_device_id>(Handle{i + 1});
  });
}

xmedia_cl_s32 xmedia_cl_release_device_ids(xmedia_cl_device_id* devices, xmedia_cl_u32* count) {
  return Guarded(__func__, [&] {
    Required(devices, "devices");
    if (*Required(count, "count") == 0) throw Error(Code::kInvalidArgument, "the count is 0");
  });
}

xmedia_cl_context xmedia_cl_create_context(xmedia_cl_u32 count, xmedia_cl_device_id* devices,
                                           xmedia_cl_s32* error) {
  xmedia_cl_context context = nullptr;
  const int32_t code = Guarded(__func__, [&] {
    if (count == 0) throw Error(Code::kInvalidArgument, "a context needs a device");
    context = ToPointer<xmedia_cl_context>(Cl().Register(
        std::make_shared<Context>(Context{{}, NumberOf(*Required(devices, "devices"))})));
  });
  if (error != nullptr) *error = code;
  return context;
}

xmedia_cl_s32 xmedia_cl_release_context(xmedia_cl_context context) {
  return Guarded(__func__, [&] {
    CheckContext(context);
    Cl().Release<Context>(ToHandle(context));
    const auto workspace = Cl().State<Workspace>();
    const Lock lock(workspace->mutex);
    if (workspace->owner == context) workspace->owner = nullptr;
  });
}

xmedia_cl_s32 xmedia_cl_set_workspace_addr(xmedia_cl_context context, void* address,
                                           xmedia_cl_u32 size) {
  return Guarded(__func__, [&] {
    CheckContext(context);
    Required(address, "address");
    if (size == 0) throw Error(Code::kInvalidArgument, "the workspace's size is 0");
    const auto workspace = Cl().State<Workspace>();
    const Lock lock(workspace->mutex);
    if (workspace->owner != nullptr)
      throw VendorError(XMEDIA_CL_CONTEXT_WORKSPACE_FAIL, "a workspace is registered already");
    workspace->owner = context;
    workspace->address = address;
    workspace->size = size;
  });
}

xmedia_cl_s32 xmedia_cl_get_workspace_addr(xmedia_cl_context context, void** address,
                                           xmedia_cl_u32* size) {
  bool registered = true;  // Programs expect to find no workspace, so that error is not printed.
  const int32_t code = Guarded(__func__, [&] {
    CheckContext(context);
    const auto workspace = Cl().State<Workspace>();
    const Lock lock(workspace->mutex);
    registered = workspace->owner != nullptr;
    *Required(address, "address") = registered ? workspace->address : nullptr;
    *Required(size, "size") = registered ? workspace->size : 0;
  });
  return code != 0 || registered ? code : XMEDIA_CL_CONTEXT_WORKSPACE_FAIL;
}
