// Manages buffers that live in the daemon. Each reserves a range of this process's addresses, with
// nothing readable behind it, so that programs can point into it.
#pragma once

#include "client/core/job.h"

namespace npud::client {

struct DeviceBuffer {
  DaemonHandle held;
  Mapping addresses;
};

// Locates a program's pointer within a device buffer.
struct DevicePointer {
  std::shared_ptr<const DeviceBuffer> buffer;  // It is null if the pointer is in no device buffer.
  size_t offset = 0;

  size_t room() const { return buffer->addresses.bytes().size() - offset; }
};

// Owns this process's device buffers, and finds them by pointer. This class is thread-safe.
class DeviceMemory {
 public:
  std::byte* Allocate(const std::shared_ptr<Connection>& connection, size_t size);
  // Jobs that use the buffer keep it until they end.
  void Free(const void* pointer);
  void FreeAll();

  DevicePointer Find(const void* pointer) const;
  // Returns an argument for `size` bytes at `pointer`, which may be device or ordinary memory. For
  // a device buffer, cuts the size to the buffer's end and binds `options` to its connection.
  Argument ArgumentAt(const void* pointer, size_t size, JobOptions& options) const;

 private:
  mutable Mutex mutex_;
  std::map<const std::byte*, std::shared_ptr<const DeviceBuffer>> buffers_ NPUD_GUARDED_BY(mutex_);
  uintptr_t cursor_ NPUD_GUARDED_BY(mutex_) = 0;
};

// Records that a job uses a buffer of `connection`. Throws if it also uses another connection's.
void Bind(JobOptions& options, const Connection& connection);

}  // namespace npud::client
