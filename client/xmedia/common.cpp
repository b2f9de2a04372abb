// Implements xmedia_mmz.h and xmedia_sys.h on the client core.

#include "client/xmedia/errcodes.h"
#include "xmedia_mmz.h"
#include "xmedia_sys.h"

using namespace npud::client;
using npud::xmedia::ErrCode;
using npud::xmedia::ReportUnsupported;

xmedia_void xmedia_mmz_init() {}
xmedia_void xmedia_mmz_exit() {}

xmedia_u64 xmedia_mmz_alloc(const xmedia_char* /*zone*/, const xmedia_char* /*label*/,
                            xmedia_u32 size) {
  return GuardedValue(__func__, uint64_t{0}, [&] {
    npud::v1::session::Allocate allocation;
    allocation.set_size(size);
    return Core::Get().memory().Allocate(Core::Get().Connect(), allocation).physical;
  });
}

xmedia_s32 xmedia_mmz_free(xmedia_u64 physical) {
  return Guarded(__func__, ErrCode, [&] { Core::Get().memory().Free(physical); });
}

xmedia_void* xmedia_mmz_map(xmedia_u64 physical, xmedia_u32 size, xmedia_bool cached) {
  return GuardedValue<void*>(__func__, nullptr, [&] {
    std::byte* pointer = Core::Get().memory().Map(Core::Get().Connect(), physical, size);
    Core::Get().memory().Pin(pointer)->mapped_as_cached = cached != XMEDIA_FALSE;
    return pointer;
  });
}

xmedia_s32 xmedia_mmz_unmap(xmedia_void* pointer) {
  return Guarded(__func__, ErrCode, [&] {
    Core::Get().memory().Unmap(static_cast<std::byte*>(Required(pointer, "the pointer")));
  });
}

xmedia_s32 xmedia_mmz_flush_cache(xmedia_u64 /*physical*/, xmedia_void* /*pointer*/,
                                  xmedia_u32 /*size*/) {
  return XMEDIA_SUCCESS;
}

xmedia_s32 xmedia_mmz_virt_to_phy(xmedia_void* pointer, xmedia_u64* physical) {
  return Guarded(__func__, ErrCode, [&] {
    *Required(physical, "physical") =
        Core::Get().memory().PhysicalAddressOf(static_cast<std::byte*>(pointer));
  });
}

xmedia_s32 xmedia_mmz_is_cached(xmedia_void* pointer, xmedia_bool* cached) {
  return Guarded(__func__, ErrCode, [&] {
    const auto block = Core::Get().memory().Pin(static_cast<std::byte*>(pointer));
    if (!block)
      throw npud::Error(npud::Code::kUnknownHandle, "{} lies in no pool block", Hex(pointer));
    *Required(cached, "cached") = block->mapped_as_cached ? XMEDIA_TRUE : XMEDIA_FALSE;
  });
}

xmedia_s32 xmedia_sys_init(const xmedia_sys_config* /*config*/) { return XMEDIA_SUCCESS; }
xmedia_s32 xmedia_sys_exit() { return XMEDIA_SUCCESS; }

xmedia_s32 xmedia_sys_get_chip_id(xmedia_u32* /*id*/) { return ReportUnsupported(__func__); }
xmedia_s32 xmedia_sys_get_custom_code(xmedia_u32* /*code*/) { return ReportUnsupported(__func__); }
xmedia_s32 xmedia_sys_get_unique_id(xmedia_unique_id* /*id*/) {
  return ReportUnsupported(__func__);
}
xmedia_s32 xmedia_sys_get_cur_pts(xmedia_u64* /*pts*/) { return ReportUnsupported(__func__); }
xmedia_s32 xmedia_sys_init_pts_base(xmedia_u64 /*pts*/) { return ReportUnsupported(__func__); }
xmedia_s32 xmedia_sys_sync_pts(xmedia_u64 /*pts*/) { return ReportUnsupported(__func__); }
