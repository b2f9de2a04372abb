// Lets a front end that has no ring wait for a job.
#pragma once

#include <condition_variable>
#include <optional>

#include "proto/base/mutex.h"
#include "runtime/scheduler/job.h"

namespace npud {

// Keeps a job's outcome until its client collects it. This class is thread-safe.
class JobFuture {
 public:
  explicit JobFuture(MemoryCharge charge = {}) : charge_(std::move(charge)) {}

  void Finish(Outcome outcome);

  // Blocks for at most `timeout`, and returns whether the job has finished.
  bool WaitFor(Duration timeout) const;
  // Moves the outputs out, or throws the job's error. The job must have finished.
  std::vector<Tensor> Collect();

 private:
  const MemoryCharge charge_;  // This covers the job's results.

  mutable Mutex mutex_;
  std::optional<Outcome> outcome_ NPUD_GUARDED_BY(mutex_);
  mutable std::condition_variable_any finish_;
};

}  // namespace npud
