// Runs jobs on the scheduler's threads, in the order that each device's Policy decides.
//
// Each priority has a thread group, with one thread more than can be running jobs. So one is always
// asleep on the group's doorbells, and admits a new job at once however busy the devices are.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include "proto/base/mutex.h"
#include "proto/base/posix.h"
#include "runtime/limits.h"
#include "runtime/scheduler/crash_throttle.h"
#include "runtime/scheduler/job.h"
#include "runtime/scheduler/job_watchdog.h"

namespace npud {

class ThreadMeter;

class Scheduler {
 public:
  // Receives a device's load under the scheduler's lock, so it must be quick and not call back.
  using LoadWatcher = std::move_only_function<void(size_t device, const Load&) const>;
  // Ends a registration when it is destroyed, which must be before the scheduler is.
  using Registration = Cleanup;

  static constexpr Duration kWorthRunningHere = std::chrono::milliseconds(1);

  Scheduler(std::vector<DeviceInfo> devices, const Limits& limits);
  ~Scheduler() { Stop(); }

  // Takes the job and never blocks. If it throws, `done` is not called; kQueueFull may be retried.
  void Submit(const std::shared_ptr<Job>& job);
  // Does what Submit() does, for a thread that would only wait for the job. If the job is expected
  // to take at most `limit` and can start at once, this thread runs it, which saves two wake-ups.
  void RunOrSubmit(const std::shared_ptr<Job>& job, Duration limit = kWorthRunningHere);
  // Ends the job with kCancelled, whether it waits or runs, unless it runs merged with others.
  void Cancel(Job& job);
  // Cancels the account's waiting jobs, asks its running ones to end, and refuses new ones.
  void Close(ClientAccount& account);

  // Refuses all later jobs with kUnavailable.
  void StopAdmitting();
  // Throws kUnavailable if StopAdmitting() has been called.
  void CheckAdmitting() const;
  // Waits for the running jobs, and ends the threads. Close every account first.
  void Stop();

  // Has a thread of `group` drain `source` each time that the eventfd `doorbell` is written to.
  Registration Listen(Priority group, int doorbell, const std::shared_ptr<JobSource>& source);

  // Throws kUnknownDevice unless there is such a device.
  void CheckDevice(size_t device) const;
  Load load(size_t device) const;
  // Returns how many of the account's jobs have not started, except those that a stream holds back.
  size_t Waiting(const ClientAccount& account) const;
  // Tells `watcher` the load of every device now, and each change.
  Registration WatchLoad(LoadWatcher watcher);

  // Returns whether a thread group had a job due at the last call and now, but took none between.
  bool Stalled();

  // Stops the jobs that are late or unwanted, and delivers throttled failures. Call it
  // periodically.
  void Inspect();

  JobStats& job_stats() { return job_stats_; }

 private:
  class Thread;

  struct ThreadGroup {
    Descriptor epoll;
    Descriptor wake_event;  // This eventfd wakes a thread for jobs that the group has not seen.
    Descriptor timer;       // This wakes a thread at the policies' next event.
    std::atomic<int> sleepers = 0;
    // The scheduler's mutex guards the remaining members.
    bool wake_pending = false;
    Time alarm = kNever;
    bool overdue = false;  // A job was due at the last Stalled(), and none has been taken since.
  };

  using Jobs = std::vector<std::shared_ptr<Job>>;

  std::shared_ptr<Job> Take(Priority priority);
  void Enqueue(const std::shared_ptr<Job>& job, Time now) NPUD_REQUIRES(mutex_);
  void MergeWaitingJobs(Job& leader) NPUD_REQUIRES(mutex_);
  Outcome Run(Job& job, ThreadMeter* meter);
  Outcome RunAlone(const Job& job, uint32_t cores, Time started, Duration& worker_time);
  std::vector<Outcome> RunMerged(const Job& leader, Duration& worker_time);
  void FinishJob(Job& job, Outcome& outcome, Duration longest,
                 std::optional<Priority> polling_priority);
  std::shared_ptr<JobSource> Sleep(Priority priority);
  void PublishAndWake(Time now, std::optional<Priority> polling_priority = {})
      NPUD_REQUIRES(mutex_);
  static void Reclaim(const std::vector<PolicyEntry*>& entries, Jobs& jobs);
  void Fail(const Jobs& jobs, const Error& error);

  const std::vector<DeviceInfo> devices_;
  PerPriority<ThreadGroup> groups_;
  JobWatchdog watchdog_;
  CrashThrottle throttle_;
  JobStats job_stats_;
  std::atomic<bool> admitting_ = true;
  std::atomic<bool> stopping_ = false;

  mutable Mutex mutex_;
  std::deque<Policy> policies_ NPUD_GUARDED_BY(mutex_);
  std::vector<Load> published_ NPUD_GUARDED_BY(mutex_);
  std::list<LoadWatcher> watchers_ NPUD_GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, std::weak_ptr<JobSource>> sources_ NPUD_GUARDED_BY(mutex_);
  uint64_t last_source_ NPUD_GUARDED_BY(mutex_) = 0;

  std::vector<std::jthread> threads_;
};

}  // namespace npud
