// Keeps a job's outcome until its client collects it, for front doors that have no ring.
#pragma once

#include <condition_variable>
#include <optional>

#include "proto/base/mutex.h"
#include "runtime/scheduler/job.h"

namespace npud {

// Thread-safe.
class JobFuture {
 public:
  explicit JobFuture(MemoryCharge charge = {}) : charge_(std::move(charge)) {}

  void Finish(Outcome outcome);

  // Whether the job has finished.
  bool WaitFor(Duration timeout) const;
  // Once it has: gives up the outputs, or throws the job's error.
  std::vector<Tensor> Collect();

 private:
  const MemoryCharge charge_;  // the job's

  mutable Mutex mutex_;
  std::optional<Outcome> outcome_ NPUD_GUARDED_BY(mutex_);
  mutable std::condition_variable_any finish_;
};

}  // namespace npud
