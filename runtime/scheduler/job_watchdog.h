// Stops jobs that run past the run-time limit.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <stop_token>

#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/base/time.h"

namespace npud {

// Tracks the running jobs. It is thread-safe, but has no thread: call Inspect() periodically.
class JobWatchdog {
  struct Record {
    Time started;
    std::stop_source stop;
    std::optional<Time> stopped;  // This is when the run was first asked to stop for being late.
  };

 public:
  // Registers one run with the watchdog for as long as this object lives.
  class Run {
   public:
    // A stop request on `client` also asks the run to end.
    Run(JobWatchdog& watchdog, Time started, const std::stop_token& client);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    std::stop_token stop_token() const { return record_->stop.get_token(); }
    // Returns why the run failed with `exception`, since the engine knows only that it was stopped.
    Error Explain(const std::exception& exception) const;

   private:
    JobWatchdog& watchdog_;
    std::list<Record>::iterator record_;
    std::optional<std::stop_callback<std::function<void()>>> on_close_;
  };

  explicit JobWatchdog(std::chrono::seconds limit) : limit_(limit) {}

  // Asks the runs that are past the limit to end. Returns whether one has ignored that request for
  // so long that its device must have hung.
  bool Inspect(Time now);
  bool idle() const;

 private:
  const std::chrono::seconds limit_;

  mutable Mutex mutex_;
  std::list<Record> running_ NPUD_GUARDED_BY(mutex_);
  // Records are reused so that a run allocates nothing.
  std::list<Record> spare_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
