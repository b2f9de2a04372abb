// Buffers that live in the daemon. Each has a range of this process's addresses, with nothing
// readable behind it, so that programs can point into it.
#pragma once

#include "client/core/job.h"

namespace npud::client {

struct DeviceBuffer {
  DaemonHandle held;
  Mapping addresses;
};

// A pointer into one.
struct DevicePointer {
  std::shared_ptr<const DeviceBuffer> buffer;  // null if it is none
  size_t offset = 0;

  size_t room() const { return buffer->addresses.bytes().size() - offset; }
};

// Thread-safe.
class DeviceMemory {
 public:
  std::byte* Allocate(const std::shared_ptr<Connection>& connection, size_t size);
  // Jobs that use the buffer keep it until they end.
  void Free(const void* pointer);
  void FreeAll();

  DevicePointer Find(const void* pointer) const;
  // `size` bytes at `pointer`, in a device buffer or else in ordinary memory. Binds `options` to
  // the buffer's connection. The size is cut to the buffer's end.
  Argument ArgumentAt(const void* pointer, size_t size, JobOptions& options) const;

 private:
  mutable Mutex mutex_;
  std::map<const std::byte*, std::shared_ptr<const DeviceBuffer>> buffers_ NPUD_GUARDED_BY(mutex_);
  uintptr_t cursor_ NPUD_GUARDED_BY(mutex_) = 0;
};

// Records that a job uses a buffer of `connection`. Throws if it also uses another's.
void Bind(JobOptions& options, const Connection& connection);

}  // namespace npud::client
