// Keeps running jobs within their time.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <stop_token>

#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/base/time.h"

namespace npud {

// Thread-safe. It has no thread: somebody must call Inspect() now and then.
class JobWatchdog {
  struct Record {
    Time started;
    std::stop_source stop;
    std::optional<Time> stopped;  // for being late
  };

 public:
  // One run, while this object lives.
  class Run {
   public:
    // It is also asked to end when `client` is.
    Run(JobWatchdog& watchdog, Time started, const std::stop_token& client);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    std::stop_token abandon() const { return record_->stop.get_token(); }
    // Why it failed: the engine knows only that it was stopped.
    Error Explain(const std::exception& exception) const;

   private:
    JobWatchdog& watchdog_;
    std::list<Record>::iterator record_;
    std::optional<std::stop_callback<std::function<void()>>> on_close_;
  };

  explicit JobWatchdog(std::chrono::seconds limit) : limit_(limit) {}

  // Asks the runs that are past the limit to end, and says whether one has ignored that for so long
  // that its device must have hung.
  bool Inspect(Time now);
  bool idle() const;

 private:
  const std::chrono::seconds limit_;

  mutable Mutex mutex_;
  std::list<Record> running_ NPUD_GUARDED_BY(mutex_);
  std::list<Record> spare_ NPUD_GUARDED_BY(mutex_);  // so that a run allocates nothing
};

}  // namespace npud
