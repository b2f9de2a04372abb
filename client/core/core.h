// The client core: all that this process holds of npud. The vendor APIs only translate onto it.
#pragma once

#include "client/core/api_state.h"
#include "client/core/memory/device_memory.h"
#include "client/core/recovery/retry.h"
#include "client/core/stream.h"

namespace npud::client {

// Thread-safe.
class Core {
 public:
  // Never destroyed, so that it can be used while the process exits. A forked child gets a new one.
  static Core& Get();

  // The live connection, made now if there is none. It closes when nothing holds it. If the daemon
  // has gone, this waits for the next and gives it our blocks; it throws kDeadline at `end`.
  std::shared_ptr<Connection> Connect(Time end = kNever);
  // Without waiting: null while the daemon may still come for a caller that has missed it `since`.
  std::shared_ptr<Connection> TryConnect(Time since);

  // Needs no init call.
  BlockTable& memory() { return memory_; }
  DeviceMemory& device_memory() { return device_memory_; }
  Streams& streams() { return streams_; }

  ApiState& npu() { return libraries_[0]; }
  ApiState& cv() { return libraries_[1]; }
  ApiState& xmedia() { return libraries_[2]; }
  ApiState& acl() { return libraries_[3]; }

 private:
  BlockTable memory_;
  DeviceMemory device_memory_;
  Streams streams_;
  std::array<ApiState, 4> libraries_{ApiState(*this), ApiState(*this), ApiState(*this),
                                     ApiState(*this)};

  Mutex mutex_;
  std::weak_ptr<Connection> connection_ NPUD_GUARDED_BY(mutex_);
  Time seen_stopping_ NPUD_GUARDED_BY(mutex_){};
  bool waited_in_vain_ NPUD_GUARDED_BY(mutex_) = false;  // so calls fail at once until it is back
};

// These three calls are repeated on the next daemon if theirs goes.
Load LoadOf(const std::shared_ptr<Connection>& connection, uint32_t device);
void WaitForLoad(uint32_t device, float below_rate, Time end);
v1::session::Status::Pool PoolOf(const std::shared_ptr<Connection>& connection);

}  // namespace npud::client
