// What every front door hands to the scheduler.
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

// A client, as the scheduler sees it.
struct ClientAccount {
  ClientId id{};
  std::stop_source closed;
  std::shared_ptr<JobStats::ClientStats> stats = std::make_shared<JobStats::ClientStats>();
  Streams streams;
};

// Works with the same key can run as one, while their items fit.
struct Mergeable {
  const void* key = nullptr;  // null if it runs only alone
  int64_t items = 0;
  int64_t max_items = 0;
};

// One kind of job, already checked, with all that it needs pinned.
class Work {
 public:
  virtual ~Work() = default;
  // Returns the results that are not in the client's own memory. Throws Error.
  virtual std::vector<Tensor> Run(const Lease& lease) = 0;
  virtual Mergeable mergeable() const { return {}; }
  // As Run() for each of `all`, which have its key. If it throws, each can still be run alone.
  virtual std::vector<std::vector<Tensor>> RunMerged(std::span<Work* const> /*all*/,
                                                     const Lease& /*lease*/) {
    throw Error(Code::kInternal, "this work runs only alone");
  }
  // What such work has cost lately, in cores times duration. The scheduler keeps it up to date.
  virtual std::atomic<Duration>& cost() = 0;
};

class JobSource;

struct Outcome {
  std::optional<Error> error;
  Duration run_time{};
  std::vector<Tensor> results;
  Time finished{};
  Duration queue_time{};
};

// The submitter sets the PolicyEntry's weight, priority, may_wait and deadline.
struct Job : PolicyEntry {
  std::shared_ptr<ClientAccount> account;
  size_t device = 0;
  StreamPlace place;
  StreamPlace after;  // in another stream, which it also follows if it has a place
  std::unique_ptr<Work> work;
  MemoryCharge charge;  // for its results, until they are sent
  // Called exactly once, on any thread, after `work` is destroyed and the load is up to date. It
  // must not block or throw.
  std::move_only_function<void(Outcome)> done;
  // Where the client's next job will appear, if anywhere.
  std::shared_ptr<JobSource> source;
  Time entered;  // set by the scheduler

 private:
  friend class Scheduler;
  std::shared_ptr<Job> self;  // while the policy has the job and has not started it
  std::vector<std::shared_ptr<Job>> followers;  // that have started as parts of its run
};

// A queue that the scheduler's own threads empty, so that the thread that takes a job can run it.
class JobSource {
 public:
  virtual ~JobSource() = default;
  virtual bool HasJobs() const = 0;
  // Submits what is there now. Thread-safe; does not throw.
  virtual void Drain() = 0;
  // Calls pair up. In between, a thread keeps looking without being rung.
  virtual void SetWatched(bool watched) = 0;
};

}  // namespace npud
