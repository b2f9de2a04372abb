#include "client/core/memory/device_memory.h"

#include <sys/mman.h>

#include "client/core/core.h"

namespace npud::client {

std::byte* DeviceMemory::Allocate(const std::shared_ptr<Connection>& connection, size_t size) {
  DaemonHandle held = WithReconnect(connection, [size](const auto& live) {
    Channel::Request request;
    request.set_allocate_device(size);
    return DaemonHandle(live, live->channel().Call(std::move(request)).response.block().handle());
  });
  const Lock lock(mutex_);
  // In a 64-bit process the addresses keep advancing, so a freed pointer names no newer buffer.
  constexpr auto kStart = static_cast<uintptr_t>(uint64_t{0x20} << 40U);
  Mapping addresses(-1, size, PROT_NONE, MAP_ANONYMOUS | MAP_NORESERVE,
                    kStart == 0 ? 0 : kStart + cursor_ % (kStart + 1));
  cursor_ += RoundUp(size, PageSize()) + PageSize();
  std::byte* pointer = addresses.bytes().data();
  buffers_[pointer] =
      std::make_shared<DeviceBuffer>(DeviceBuffer{std::move(held), std::move(addresses)});
  return pointer;
}

void DeviceMemory::Free(const void* pointer) {
  decltype(buffers_)::node_type freed;  // Releasing calls the daemon, so it follows the unlock.
  const Lock lock(mutex_);
  freed = buffers_.extract(static_cast<const std::byte*>(pointer));
  if (!freed)
    throw Error(Code::kInvalidArgument,
                "{} is not the start of a device buffer: never allocated, or freed", Hex(pointer));
}

void DeviceMemory::FreeAll() {
  decltype(buffers_) freed;
  const Lock lock(mutex_);
  freed.swap(buffers_);
}

DevicePointer DeviceMemory::Find(const void* pointer) const {
  const auto* address = static_cast<const std::byte*>(pointer);
  const Lock lock(mutex_);
  const auto after = buffers_.upper_bound(address);
  if (after == buffers_.begin()) return {};
  const auto& [start, buffer] = *std::prev(after);
  if (address >= start + buffer->addresses.bytes().size()) return {};
  return {buffer, static_cast<size_t>(address - start)};
}

Argument DeviceMemory::ArgumentAt(const void* pointer, size_t size, JobOptions& options) const {
  const DevicePointer found = Find(pointer);
  if (!found.buffer) return {{0, static_cast<std::byte*>(const_cast<void*>(pointer)), size}};
  Bind(options, *found.buffer->held.connection());
  return {.buffer = {0, nullptr, std::min(size, found.room())},
          .device_block = found.buffer->held.handle(),
          .device_offset = found.offset};
}

void Bind(JobOptions& options, const Connection& connection) {
  if (options.device_connection != nullptr && options.device_connection != &connection)
    throw DeviceMemoryLost();
  options.device_connection = &connection;
}

}  // namespace npud::client
