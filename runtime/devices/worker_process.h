// Holds the daemon's grip on one npud-worker process.
#pragma once

#include "proto/base/posix.h"
#include "runtime/devices/device.h"

namespace npud {

// The process is killed with this object, which is thread-safe.
class WorkerProcess {
 public:
  // `info.pid` must be a process that has just greeted the daemon. If it `is_child`, it is reaped
  // too.
  WorkerProcess(WorkerInfo info, bool is_child);
  ~WorkerProcess();

  const WorkerInfo& info() const { return info_; }

  // This never blocks, and works on a stopped process too.
  void Kill() const;
  // Returns whether the process has ended, and so can touch no more memory, within `timeout`.
  bool AwaitExit(Duration timeout) const;
  bool alive() const { return !AwaitExit({}); }

  // Lets the process take `bytes` more private memory than it has now. It cannot undo this.
  void LimitMemory(uint64_t bytes) const;
  // Returns how long all its threads have run.
  Duration CpuTime() const;

 private:
  const WorkerInfo info_;
  const bool is_child_;
  // Signals go through this, since the number of a process that has ended may be reused.
  const Descriptor pidfd_;
  clockid_t clock_{};
};

}  // namespace npud
