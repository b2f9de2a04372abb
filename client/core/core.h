// The client core: all that this process holds of npud. The vendor APIs only translate onto it.
#pragma once

#include "client/core/device_memory.h"
#include "client/core/library.h"
#include "client/core/stream.h"

namespace npud::client {

// Thread-safe.
class Core {
 public:
  // Never destroyed, so that it can be used while the process exits. A forked child gets a new one.
  static Core& Get();

  // The live connection, made now if there is none. It closes when nothing holds it.
  std::shared_ptr<Connection> Connect();

  // Needs no init call.
  Memory& memory() { return memory_; }
  DeviceMemory& device_memory() { return device_memory_; }
  Streams& streams() { return streams_; }

  Library& npu() { return libraries_[0]; }
  Library& cv() { return libraries_[1]; }
  Library& xmedia() { return libraries_[2]; }
  Library& acl() { return libraries_[3]; }

 private:
  Memory memory_;
  DeviceMemory device_memory_;
  Streams streams_;
  std::array<Library, 4> libraries_{Library(*this), Library(*this), Library(*this), Library(*this)};

  Mutex mutex_;
  std::weak_ptr<Connection> connection_ NPUD_GUARDED_BY(mutex_);
  bool has_waited_ NPUD_GUARDED_BY(mutex_) = false;
};

}  // namespace npud::client
