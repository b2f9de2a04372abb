// Defines the jobs that every front end hands to the scheduler.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "proto/base/error.h"
#include "runtime/devices/device.h"
#include "runtime/memory/pool.h"
#include "runtime/scheduler/job_stats.h"
#include "runtime/scheduler/policy.h"
#include "runtime/scheduler/streams.h"

namespace npud {

// Holds the scheduler's state for one client.
struct ClientAccount {
  ClientId id{};
  std::string domain;  // This is its identity's trust domain.
  std::stop_source closed;
  std::shared_ptr<JobStats::ClientStats> stats = std::make_shared<JobStats::ClientStats>();
  Streams streams;
};

// Work objects with the same key can run as one batch, as long as their items fit in `max_items`.
struct Mergeable {
  const void* key = nullptr;  // This is null if the work runs only alone.
  int64_t items = 0;
  int64_t max_items = 0;
};

// Does the computation of one job, whose arguments are already checked and pinned.
class Work {
 public:
  virtual ~Work() = default;
  // Returns the results that are not in the client's own memory. Throws Error.
  virtual std::vector<Tensor> Run(const Lease& lease) = 0;
  virtual Mergeable mergeable() const { return {}; }
  // Runs `all`, which share this object's key, as one batch, and returns the results of each. If it
  // throws, each can still be run alone.
  virtual std::vector<std::vector<Tensor>> RunMerged(std::span<Work* const> /*all*/,
                                                     const Lease& /*lease*/) {
    throw Error(Code::kInternal, "this work runs only alone");
  }
  // Returns the recent cost of such work, in cores times duration. The scheduler updates it.
  virtual std::atomic<Duration>& cost() = 0;
};

class JobSource;

struct Outcome {
  std::optional<Error> error;
  Duration run_time{};
  std::vector<Tensor> results;
  Time finished{};
  Duration queue_time{};
  bool throttled = false;  // The job failed with RepeatedCrash.
};

// The submitter sets the PolicyEntry's weight, priority, may_wait and deadline.
struct Job : PolicyEntry {
  std::shared_ptr<ClientAccount> account;
  size_t device = 0;
  StreamPlace place;
  StreamPlace after;  // If the job has a `place`, it also waits for this one in another stream.
  std::unique_ptr<Work> work;
  MemoryCharge charge;  // This covers the job's results until they are sent.
  // This is called exactly once, on any thread, after `work` is destroyed and the load is up to
  // date. It must not block or throw.
  std::move_only_function<void(Outcome)> done;
  // This is where the client's next job will appear. It may be null.
  std::shared_ptr<JobSource> source;
  // If this is set, it is asked now and then, on any thread, while the job runs and until
  // Scheduler::Cancel() returns. If it returns true, the job is ended. It must not block.
  std::function<bool()> caller_has_left;
  Time entered;  // The scheduler sets this.

 private:
  friend class JobWatchdog;
  friend class Scheduler;
  bool cancelled = false;     // The watchdog's mutex guards this.
  std::shared_ptr<Job> self;  // This keeps the job alive while it waits in the policy.
  std::vector<std::shared_ptr<Job>> followers;  // These jobs are merged into this one's run.
};

// The scheduler's own threads empty this queue, so that the thread that takes a job can run it.
class JobSource {
 public:
  virtual ~JobSource() = default;
  virtual bool HasJobs() const = 0;
  // Submits the jobs that are queued now. It is thread-safe, and does not throw.
  virtual void Drain() = 0;
  // Each call with true is followed by one with false. In between, a thread polls the queue, so the
  // client need not ring the doorbell.
  virtual void SetWatched(bool watched) = 0;
};

}  // namespace npud
