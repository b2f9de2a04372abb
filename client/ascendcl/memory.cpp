// Implements the memory functions of acl/acl_rt.h.

#include "client/ascendcl/boundary.h"

namespace {

using namespace npud;
using namespace npud::ascendcl;
using client::Hex;
using client::Stream;

// Host memory is copied in parts of this size, because each part needs a staging copy.
constexpr size_t kPartBytes = 2U << 20U;

// Returns whether the range is device memory. Throws if it is unmapped or overruns its allocation.
bool IsDeviceRange(const void* pointer, size_t size, std::string_view name) {
  const client::DevicePointer device = Core::Get().device_memory().Find(Required(pointer, name));
  client::Buffer host{0, static_cast<std::byte*>(const_cast<void*>(pointer)), size};
  if (!device.buffer) Core::Get().memory().Locate(host, *Acl().Connect());
  const size_t room = device.buffer ? device.room() : host.size;
  if (room < size)
    throw Error(Code::kInvalidArgument,
                "{} has {} bytes left in its allocation, and {} are asked for", name, room, size);
  return device.buffer != nullptr;
}

void CheckCapacity(size_t size, size_t capacity) {
  Acl().CheckInitialised();
  if (size > capacity)
    throw Error(Code::kInvalidArgument, "{} bytes do not fit the capacity of {}", size, capacity);
}

// Copies in a single job. A source of one byte fills the whole destination.
void Transfer(void* to, size_t size, const void* from, size_t from_size, Stream* stream) {
  client::JobOptions options = client::OptionsFor(stream != nullptr ? 0 : CurrentDevice());
  const client::DeviceMemory& device = Core::Get().device_memory();
  std::array arguments = {device.ArgumentAt(from, from_size, options),
                          device.ArgumentAt(to, size, options)};
  const auto task = Acl().TaskOf(v1::CreateTaskRequest::kCopy);
  if (stream == nullptr) {
    task->Run({arguments, 1, options});
    return;
  }
  stream->Launch(options, arguments, 1, [&](const client::JobOptions& placed) {
    return task->Start({arguments, 1, placed});
  });
}

// Waits for the stream's earlier jobs, so that work on host memory alone keeps the stream's order.
void DrainStream(Stream* stream) {
  if (stream == nullptr) return;
  stream->Collect(kNever);
  Core::Get().streams().CollectEnded();
}

void Memcpy(void* to, size_t capacity, const void* from, size_t size, aclrtMemcpyKind kind,
            Stream* stream) {
  CheckCapacity(size, capacity);
  if (static_cast<uint32_t>(kind) > ACL_MEMCPY_DEVICE_TO_DEVICE)
    throw Error(Code::kInvalidArgument, "there is no kind of copy {}", std::to_underlying(kind));
  if (size == 0) return;
  const auto check = [size](const void* pointer, bool device, std::string_view name) {
    if (pointer != nullptr &&
        device != (Core::Get().device_memory().Find(pointer).buffer != nullptr)) {
      throw Error(Code::kInvalidArgument, "{} at {}{}", name, Hex(pointer),
                  device ? " is no device memory: never allocated, or freed"
                         : " is device memory, and the kind of copy says host");
    }
    IsDeviceRange(pointer, size, name);
  };
  check(to, kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE,
        "the destination");
  check(from, kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE,
        "the source");
  if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE) return Transfer(to, size, from, size, stream);
  if (kind != ACL_MEMCPY_HOST_TO_HOST) return Copy(to, from, size, stream);
  DrainStream(stream);
  std::memmove(to, from, size);
}

void Memset(void* to, size_t capacity, int32_t value, size_t size, Stream* stream) {
  CheckCapacity(size, capacity);
  if (size == 0) return;
  const auto byte = static_cast<uint8_t>(value);
  if (IsDeviceRange(to, size, "the destination")) return Transfer(to, size, &byte, 1, stream);
  DrainStream(stream);
  std::memset(to, byte, size);
}

}  // namespace

void npud::ascendcl::Copy(void* to, const void* from, size_t size, Stream* stream) {
  for (size_t done = 0; done < size; done += kPartBytes) {
    const size_t part = std::min(kPartBytes, size - done);
    Transfer(static_cast<std::byte*>(to) + done, part, static_cast<const std::byte*>(from) + done,
             part, stream);
  }
}

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return Guarded(__func__, [&] {
    *Required(pointer, "the place for the pointer") = nullptr;
    const auto connection = Acl().Connect();
    if (size > 0) *pointer = Core::Get().device_memory().Allocate(connection, size);
  });
}

aclError aclrtFree(void* pointer) {
  return Guarded(__func__, [&] {
    Acl().CheckInitialised();
    if (pointer != nullptr) Core::Get().device_memory().Free(pointer);
  });
}

aclError aclrtMallocHost(void** pointer, size_t size) {
  return Guarded(__func__, [&] {
    *Required(pointer, "the place for the pointer") = nullptr;
    v1::session::Allocate request;
    request.set_size(size);
    if (size > 0) *pointer = Core::Get().memory().Allocate(Acl().Connect(), request).pointer;
  });
}

aclError aclrtFreeHost(void* pointer) {
  return Guarded(__func__, [&] {
    if (pointer == nullptr) return;
    const auto block = Core::Get().memory().Pin(static_cast<std::byte*>(pointer));
    if (!block || block->bytes().data() != pointer)
      throw Error(Code::kInvalidArgument, "{} is not from aclrtMallocHost, or is freed",
                  Hex(pointer));
    Core::Get().memory().Free(block->physical());
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*attribute*/, size_t* free, size_t* total) {
  return Guarded(__func__, [&] {
    const v1::session::Status::Pool pool = PoolOf(Acl().Connect());
    *Required(free, "free") = std::min<uint64_t>(pool.size_bytes() - pool.used_bytes(), SIZE_MAX);
    *Required(total, "total") = std::min<uint64_t>(pool.size_bytes(), SIZE_MAX);
  });
}

aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t size,
                     aclrtMemcpyKind kind) {
  return Guarded(__func__, [&] { Memcpy(to, capacity, from, size, kind, nullptr); });
}

aclError aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t size,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return Guarded(__func__,
                 [&] { Memcpy(to, capacity, from, size, kind, FindStream(stream).get()); });
}

aclError aclrtMemset(void* to, size_t capacity, int32_t value, size_t size) {
  return Guarded(__func__, [&] { Memset(to, capacity, value, size, nullptr); });
}

aclError aclrtMemsetAsync(void* to, size_t capacity, int32_t value, size_t size,
                          aclrtStream stream) {
  return Guarded(__func__, [&] { Memset(to, capacity, value, size, FindStream(stream).get()); });
}
