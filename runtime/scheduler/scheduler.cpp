#include "runtime/scheduler/scheduler.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <optional>

#include "proto/base/job_checks.h"
#include "runtime/host/machine.h"
#include "runtime/scheduler/thread_meter.h"

namespace npud {
namespace {

// These are keys in a thread group's epoll set. Larger keys name job sources.
constexpr uint64_t kWakeKey = 0;
constexpr uint64_t kTimerKey = 1;

// A thread polls this long for a busy client's next job, which lets the client wake and send it.
constexpr Duration kWatchTime = std::chrono::microseconds(300);

// This thread is about to look for a job of this priority, so submitting one need wake no other.
thread_local std::optional<Priority> draining_for;

// The watch is edge-triggered, so each write wakes one thread and nobody reads the descriptor.
void AddToEpoll(const Descriptor& epoll, int fd, uint64_t key) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = key}};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0) throw SystemError("watch a doorbell");
}

void SetTimer(const Descriptor& timer, Time time) {
  const auto nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  itimerspec setting{};
  setting.it_value.tv_sec = static_cast<time_t>(nanoseconds / 1'000'000'000);
  setting.it_value.tv_nsec = static_cast<long>(nanoseconds % 1'000'000'000);
  timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace

// Takes and runs the jobs of one priority, as one thread of a thread group.
class Scheduler::Thread {
 public:
  Thread(Scheduler& scheduler, Priority priority) : scheduler_(scheduler), priority_(priority) {}

  void Loop() {
    SetThreadPriority(priority_);
    while (!scheduler_.stopping_) {
      if (const std::shared_ptr<Job> job = scheduler_.Take(priority_)) {
        Run(job);
        if (watched_ && watched_->HasJobs() && OthersListen()) Drain(*watched_);
      } else {
        AwaitJobs();
      }
    }
    Watch(nullptr);
    Notify(scheduler_.groups_[priority_].wake_event.get());  // This wakes the next thread to stop.
  }

 private:
  void Run(const std::shared_ptr<Job>& taken) {
    Job& job = *taken;
    if (!job.brief()) Watch(nullptr);
    if (brief_ != job.brief()) SetThreadPriority(priority_, 0, brief_ = job.brief());
    Outcome outcome = scheduler_.Run(job, &meter_);
    Watch(job.client_busy ? job.source : nullptr);
    draining_for = priority_;  // `done` may submit the next job of a stream.
    scheduler_.throttle_.Deliver(taken, std::move(outcome));
    draining_for.reset();
  }

  void AwaitJobs() {
    if (watched_ && Spin()) {
      Drain(*watched_);
      return;
    }
    Watch(nullptr);
    if (const auto source = scheduler_.Sleep(priority_)) Drain(*source);
  }

  // The group's last free thread must hear every doorbell, and so may not poll one client.
  bool OthersListen() const { return scheduler_.groups_[priority_].sleepers > 0; }

  // Polls the watched source for up to kWatchTime, and returns whether it got a job.
  bool Spin() const {
    return PollUntil(
        kWatchTime, [this] { return watched_->HasJobs(); }, [this] { return OthersListen(); });
  }

  void Drain(JobSource& source) const {
    draining_for = priority_;
    source.Drain();
    draining_for.reset();
  }

  void Watch(const std::shared_ptr<JobSource>& source) {
    if (source == watched_) return;
    if (watched_) watched_->SetWatched(false);
    watched_ = source;
    if (watched_) watched_->SetWatched(true);
  }

  Scheduler& scheduler_;
  const Priority priority_;
  bool brief_ = false;
  std::shared_ptr<JobSource> watched_;
  ThreadMeter meter_;
};

Scheduler::Scheduler(std::vector<DeviceInfo> devices, const Limits& limits)
    : devices_(std::move(devices)), watchdog_(limits.run_time), job_stats_(devices_.size()) {
  uint32_t group_size = 1;
  for (const DeviceInfo& device : devices_) {
    policies_.emplace_back(device.cores, limits.queue_depth, device.offloads ? 1 : device.cores);
    published_.push_back(policies_.back().load());
    group_size += device.cores;
  }
  for (ThreadGroup& group : groups_) {
    group.epoll = {epoll_create1(EPOLL_CLOEXEC), "create an epoll set"};
    group.wake_event = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"};
    group.timer = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer"};
    AddToEpoll(group.epoll, group.wake_event.get(), kWakeKey);
    AddToEpoll(group.epoll, group.timer.get(), kTimerKey);
  }
  MayRaiseThreads();  // This caches the answer before any thread has changed its priority.
  for (const Priority priority : kPriorities) {
    for (uint32_t i = 0; i < group_size; ++i) {
      threads_.emplace_back([this, priority] { Thread(*this, priority).Loop(); });
    }
  }
}

void Scheduler::Stop() {
  stopping_ = true;
  watchdog_.StopAll();
  for (const ThreadGroup& group : groups_) Notify(group.wake_event.get());
  threads_.clear();
}

void Scheduler::Submit(const std::shared_ptr<Job>& job) {
  if (job->place.stream != 0) return job->account->streams.Launch(*this, job);
  const Lock lock(mutex_);
  const Time now = Clock::now();
  Enqueue(job, now);
  PublishAndWake(now, draining_for);
}

void Scheduler::RunOrSubmit(const std::shared_ptr<Job>& job, Duration limit) {
  if (job->place.stream != 0) return Submit(job);
  {
    const Lock lock(mutex_);
    const Time now = Clock::now();
    Enqueue(job, now);
    // This thread lacks the high priority, so it runs an urgent job only if that is brief. The
    // policy must also have no other job to choose.
    const bool quick = job->brief() || (job->priority == Priority::kNormal &&
                                        job->expected > Duration::zero() && job->expected <= limit);
    Policy& policy = policies_[job->device];
    const bool mine =
        quick && policy.OnlyQueued(*job) && policy.Start(job->priority, now) != nullptr;
    PublishAndWake(now);
    if (!mine) return;
    job->self.reset();
  }
  throttle_.Deliver(job, Run(*job, nullptr));
}

void Scheduler::StopAdmitting() {
  const Lock lock(mutex_);
  admitting_ = false;
}

void Scheduler::CheckAdmitting() const {
  if (!admitting_) throw Error(Code::kUnavailable, "the daemon is stopping");
}

void Scheduler::Cancel(Job& job) {
  watchdog_.Cancel(job);
  Jobs cancelled;
  {
    const Lock lock(mutex_);
    if (!job.self) return;
    const Time now = Clock::now();
    policies_[job.device].Withdraw(job, now);
    Reclaim({&job}, cancelled);
    PublishAndWake(now);
  }
  Fail(cancelled, Error(Code::kCancelled, "the job was cancelled"));
}

void Scheduler::Close(ClientAccount& account) {
  account.closed.request_stop();
  Jobs dropped;
  {
    const Lock lock(mutex_);
    const Time now = Clock::now();
    for (Policy& policy : policies_) Reclaim(policy.Drop(account.id, now), dropped);
    PublishAndWake(now);
  }
  Fail(dropped, Error(Code::kCancelled, "the client has gone"));
  throttle_.Release(/*one_each=*/false);
}

void Scheduler::Inspect() {
  watchdog_.Inspect(Clock::now());
  throttle_.Release(/*one_each=*/true);
}

Scheduler::Registration Scheduler::Listen(Priority group, int doorbell,
                                          const std::shared_ptr<JobSource>& source) {
  const Lock lock(mutex_);
  const uint64_t key = kTimerKey + ++last_source_;
  AddToEpoll(groups_[group].epoll, doorbell, key);
  sources_.emplace(key, source);
  return Registration([this, group, doorbell, key] {
    epoll_ctl(groups_[group].epoll.get(), EPOLL_CTL_DEL, doorbell, nullptr);
    const Lock again(mutex_);
    sources_.erase(key);
  });
}

void Scheduler::CheckDevice(size_t device) const { npud::CheckDevice(device, devices_.size()); }

Load Scheduler::load(size_t device) const {
  CheckDevice(device);
  const Lock lock(mutex_);
  return published_[device];
}

size_t Scheduler::Waiting(const ClientAccount& account) const {
  size_t count = 0;
  const Lock lock(mutex_);
  for (const Policy& policy : policies_) count += policy.Waiting(account.id);
  return count;
}

bool Scheduler::Stalled() {
  bool stalled = false;
  const Lock lock(mutex_);
  const Time now = Clock::now();
  for (const Priority priority : kPriorities) {
    bool due = false;
    for (Policy& policy : policies_) due = due || policy.NextEvent(priority, now) <= now;
    stalled = (std::exchange(groups_[priority].overdue, due) && due) || stalled;
  }
  return stalled;
}

Scheduler::Registration Scheduler::WatchLoad(LoadWatcher watcher) {
  const Lock lock(mutex_);
  for (size_t device = 0; device < devices_.size(); ++device) watcher(device, published_[device]);
  const auto place = watchers_.insert(watchers_.end(), std::move(watcher));
  return Registration([this, place] {
    std::list<LoadWatcher> ended;  // The watcher is destroyed outside the lock.
    const Lock again(mutex_);
    ended.splice(ended.end(), watchers_, place);
  });
}

// Fails the expired jobs, and returns the job that the calling thread is to run now, or null.
std::shared_ptr<Job> Scheduler::Take(Priority priority) {
  Jobs expired;
  std::shared_ptr<Job> job;
  {
    const Lock lock(mutex_);
    const Time now = Clock::now();
    for (Policy& policy : policies_) {
      Reclaim(policy.Expire(now), expired);
      PolicyEntry* entry = job ? nullptr : policy.Start(priority, now);
      if (entry == nullptr) continue;
      job = std::move(static_cast<Job*>(entry)->self);
      groups_[priority].overdue = false;
      MergeWaitingJobs(*job);
    }
    PublishAndWake(now);
  }
  if (!expired.empty()) {
    Fail(expired, Error(Code::kDeadline, "the job's deadline passed before it could start"));
  }
  return job;
}

void Scheduler::Enqueue(const std::shared_ptr<Job>& job, Time now) {
  CheckDevice(job->device);
  if (job->account->closed.stop_requested()) throw Error(Code::kCancelled, "the client has gone");
  CheckAdmitting();
  job->client = job->account->id;
  job->entered = now;
  job->expected = job->work->cost().load(std::memory_order_relaxed);
  Policy& policy = policies_[job->device];
  if (policy.Submit(*job, now) == Policy::Admission::kRefused) {
    job_stats_.NeverRan(*job, Code::kQueueFull);
    throw Error(
        Code::kQueueFull,
        "the queue of device {} is full (queue-depth is {}); submit again when a job has finished",
        job->device, policy.load().depth);
  }
  job->self = job;
}

// Merges as many waiting jobs as possible into the run of a job that has just started.
void Scheduler::MergeWaitingJobs(Job& leader) {
  Mergeable merged = leader.work->mergeable();
  if (merged.key == nullptr) return;
  const auto takes = [&](PolicyEntry& entry) {
    const Job& job = static_cast<Job&>(entry);
    const Mergeable other = job.work->mergeable();
    if (other.key != merged.key || merged.items + other.items > merged.max_items) return false;
    // One worker will see all the merged jobs' data.
    if (job.account->domain != leader.account->domain) return false;
    merged.items += other.items;
    return true;
  };
  Reclaim(policies_[leader.device].StartWith(leader, takes), leader.followers);
}

// Runs a job that has started, and bills it. `meter` is null except on the scheduler's own threads.
Outcome Scheduler::Run(Job& job, ThreadMeter* meter) {
  job_stats_.Started(job);
  if (meter != nullptr) meter->Start(job.started);
  Duration worker_time{};
  std::vector<Outcome> merged;
  if (!job.followers.empty()) merged = RunMerged(job, worker_time);
  Outcome outcome = merged.empty() ? RunAlone(job, job.cores, job.started, worker_time)
                                   : std::move(merged.back());
  const bool metered = meter != nullptr && !devices_[job.device].offloads;
  const Duration longest = metered ? meter->CpuTimeBound() + worker_time : Duration::max();
  for (size_t i = 0; i < job.followers.size(); ++i) {
    FinishJob(*job.followers[i], merged[i], longest, {});
    throttle_.Deliver(job.followers[i], std::move(merged[i]));
  }
  job.followers.clear();
  FinishJob(job, outcome, longest, meter != nullptr ? std::optional(job.priority) : std::nullopt);
  return outcome;
}

Outcome Scheduler::RunAlone(const Job& job, uint32_t cores, Time started, Duration& worker_time) {
  const JobWatchdog::Run run(watchdog_, started, &job);
  try {
    return {.results = job.work->Run({job.device, job.priority, cores, run.stop_token(),
                                      job.account->domain, &worker_time})};
  } catch (const RepeatedCrash& crash) {
    return {.error = crash, .throttled = true};
  } catch (const std::exception& exception) {
    return {run.Explain(exception)};
  }
}

// Returns the outcomes of the followers, and then that of the leader.
std::vector<Outcome> Scheduler::RunMerged(const Job& leader, Duration& worker_time) {
  std::vector<Work*> works;
  works.reserve(leader.followers.size() + 1);
  for (const auto& follower : leader.followers) works.push_back(follower->work.get());
  works.push_back(leader.work.get());
  std::vector<Outcome> outcomes;
  try {
    // The run belongs to no job, since one client's leaving must not end the others' jobs.
    const JobWatchdog::Run run(watchdog_, leader.started, nullptr);
    for (auto& results :
         leader.work->RunMerged(works, {leader.device, leader.priority, leader.cores,
                                        run.stop_token(), leader.account->domain, &worker_time}))
      outcomes.push_back({.results = std::move(results)});
  } catch (const std::exception&) {
    // One job's bad data must fail only that job.
    outcomes.clear();
    for (const auto& follower : leader.followers)
      outcomes.push_back(RunAlone(*follower, leader.cores, Clock::now(), worker_time));
    outcomes.push_back(RunAlone(leader, leader.cores, Clock::now(), worker_time));
  }
  return outcomes;
}

void Scheduler::FinishJob(Job& job, Outcome& outcome, Duration longest,
                          std::optional<Priority> polling_priority) {
  outcome.finished = Clock::now();
  outcome.run_time = outcome.finished - job.started;
  outcome.queue_time = job.started - job.entered;
  if (!outcome.error) {
    // The estimate falls at once and rises slowly, since a run is more often delayed than hastened.
    const auto cost = std::chrono::duration_cast<Duration>(std::min(outcome.run_time, longest) *
                                                           double{job.billed_cores});
    const bool known = job.expected > Duration::zero();
    const Duration risen = known ? job.expected + std::min(cost, job.expected * 4) / 4 : cost;
    job.work->cost().store(std::min(cost, risen), std::memory_order_relaxed);
  }
  job.work.reset();

  const Lock lock(mutex_);
  const Time now = Clock::now();
  const Duration used = policies_[job.device].Finish(job, now, longest);
  job_stats_.Ended(job, outcome.finished, used, outcome.error.has_value());
  PublishAndWake(now, polling_priority);
}

// Waits for a reason to look for work, and returns the source that rang, if one did.
std::shared_ptr<JobSource> Scheduler::Sleep(Priority priority) {
  ThreadGroup& group = groups_[priority];
  epoll_event event{};
  ++group.sleepers;
  const int count = epoll_wait(group.epoll.get(), &event, 1, -1);
  --group.sleepers;
  if (count != 1) return nullptr;

  const uint64_t key = event.data.u64;
  const Lock lock(mutex_);
  if (key == kWakeKey) group.wake_pending = false;
  if (key == kTimerKey) group.alarm = kNever;
  const auto found = sources_.find(key);
  return found == sources_.end() ? nullptr : found->second.lock();
}

// Publishes the load, and arranges for each thread group to wake when a policy has work for it. The
// calling thread is about to look for a job of priority `polling_priority` itself.
void Scheduler::PublishAndWake(Time now, std::optional<Priority> polling_priority) {
  for (size_t device = 0; device < devices_.size(); ++device) {
    const Load load = policies_[device].load();
    if (std::exchange(published_[device], load) == load) continue;
    for (const LoadWatcher& watcher : watchers_) watcher(device, load);
  }
  for (const Priority priority : kPriorities) {
    ThreadGroup& group = groups_[priority];
    Time next = kNever;
    for (Policy& policy : policies_) next = std::min(next, policy.NextEvent(priority, now));
    if (next <= now) {
      if (priority != polling_priority && !std::exchange(group.wake_pending, true))
        Notify(group.wake_event.get());
    } else if (next < group.alarm) {
      group.alarm = next;
      SetTimer(group.timer, next);
    }
  }
}

void Scheduler::Reclaim(const std::vector<PolicyEntry*>& entries, Jobs& jobs) {
  for (PolicyEntry* entry : entries) jobs.push_back(std::move(static_cast<Job*>(entry)->self));
}

void Scheduler::Fail(const Jobs& jobs, const Error& error) {
  for (const auto& job : jobs) {
    job_stats_.NeverRan(*job, error.code());
    job->work.reset();
    job->done({error});
  }
}

}  // namespace npud
