// Declares the client core, onto which the vendor APIs only translate.
#pragma once

#include "client/core/api_state.h"
#include "client/core/memory/device_memory.h"
#include "client/core/recovery/retry.h"
#include "client/core/stream.h"

namespace npud::client {

// Owns this process's memory, streams and handles, and connects to the daemon. It is thread-safe.
class Core {
 public:
  // Returns the process's Core, which is never destroyed, so that it can be used while the process
  // exits. A forked child gets a new one.
  static Core& Get();

  // Returns the live connection, opening one if needed. It closes when nothing holds it. If the
  // daemon has gone, this waits for the next one and restores the process's blocks there. Throws
  // kDeadline at `end`, or kUnavailable if no daemon comes within the reconnect timeout.
  std::shared_ptr<Connection> Connect(Time end = kNever);
  // Works as Connect(), but returns null instead of waiting. The timeout counts from `since`.
  std::shared_ptr<Connection> TryConnect(Time since);

  // The block table can be used without any library's init call.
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
  // Once a reconnect has timed out, calls fail at once until the daemon is back.
  bool reconnect_timed_out_ NPUD_GUARDED_BY(mutex_) = false;
};

// These three calls are repeated on the next daemon if theirs goes.
Load LoadOf(const std::shared_ptr<Connection>& connection, uint32_t device);
void WaitForLoad(uint32_t device, float below_rate, Time end);
v1::session::Status::Pool PoolOf(const std::shared_ptr<Connection>& connection);

}  // namespace npud::client
