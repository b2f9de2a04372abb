// Stops the running jobs that pass the run-time limit, or that nobody waits for any more.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <stop_token>

#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/base/time.h"

namespace npud {

struct Job;

// Tracks the running jobs. It is thread-safe, but has no thread: call Inspect() periodically.
class JobWatchdog {
  struct Record {
    const Job* job = nullptr;
    Time started;
    std::stop_source stop;
    bool late = false;
  };

 public:
  // Registers one run with the watchdog for as long as this object lives.
  class Run {
   public:
    // The run also ends if `job` is cancelled or its client closes. For a merged run it is null.
    Run(JobWatchdog& watchdog, Time started, const Job* job);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    std::stop_token stop_token() const { return record_->stop.get_token(); }
    // Returns why the run failed with `exception`, since the device knows only that it was stopped.
    Error Explain(const std::exception& exception) const;

   private:
    JobWatchdog& watchdog_;
    std::list<Record>::iterator record_;
    std::optional<std::stop_callback<std::function<void()>>> on_close_;
  };

  explicit JobWatchdog(std::chrono::seconds limit) : limit_(limit) {}

  // Stops the runs that are past the limit, and those whose caller has left.
  void Inspect(Time now);
  // Stops the job if it is running, or as soon as it starts.
  void Cancel(Job& job);
  // Stops every run, now and from now on.
  void StopAll();

 private:
  const std::chrono::seconds limit_;

  mutable Mutex mutex_;
  bool stopping_ NPUD_GUARDED_BY(mutex_) = false;
  std::list<Record> running_ NPUD_GUARDED_BY(mutex_);
  // Records are reused so that a run allocates nothing.
  std::list<Record> spare_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
