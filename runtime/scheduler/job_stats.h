// Collects statistics on what jobs have cost and how long they took.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "proto/base/error.h"
#include "proto/base/job_types.h"
#include "proto/base/mutex.h"
#include "proto/base/time.h"

namespace npud {

struct Job;

// Sums up the jobs that have run, whether or not they failed.
struct Usage {
  uint64_t jobs = 0;
  uint64_t urgent_jobs = 0;
  uint64_t failed = 0;
  Duration held{};         // This is cores times duration, less preemption.
  Duration device_time{};  // Policy bills this, which is `held` less what other processes took.
  Duration queued{};
  Duration ran{};
  Duration preempted{};  // This is part of `ran`.
};

struct Histogram {
  static constexpr std::array<int64_t, 21> kBoundsUs = {
      10,      25,        50,        100,       250,        500,        1000,
      2500,    5000,      10'000,    25'000,    50'000,     100'000,    250'000,
      500'000, 1'000'000, 2'500'000, 5'000'000, 10'000'000, 25'000'000, 60'000'000};

  void Add(Duration time);

  std::array<uint64_t, kBoundsUs.size() + 1> counts{};  // The last bucket is for longer times.
};

// Keeps totals by client, program and lane, and a trace of the latest jobs. It is thread-safe.
class JobStats {
 public:
  static constexpr size_t kMaxPrograms = 64;
  static constexpr size_t kMaxSpans = 32768;
  static constexpr Duration kTraceTime = std::chrono::seconds(10);

  // Sums up all the clients that one identity has had under one name.
  struct Program {
    std::string identity;
    std::string name;
    Usage usage;
  };

  // Holds the statistics of one client.
  struct ClientStats {
    std::string identity;
    std::string name;

   private:
    friend class JobStats;
    Usage usage;
    std::shared_ptr<Program> program;  // This is null if there were too many programs.
    uint64_t spans_end = 0;  // This is one more than the number of the client's latest span.
  };

  struct LaneStats {
    Usage usage;
    uint64_t refused = 0;
    uint64_t expired = 0;
    uint64_t cancelled = 0;
    Histogram queued;
    Histogram latency;  // Latency is the time queued plus the time running.
  };

  // Records a job's run. At thousands of jobs a second, it may cover several jobs of one client.
  struct Span {
    std::shared_ptr<const ClientStats> stats;
    size_t device = 0;
    Priority priority = Priority::kNormal;
    float cores = 0;
    uint32_t jobs = 0;  // This is zero while the job runs.
    Time entered;
    Time started;
    Time ended;
  };

  explicit JobStats(size_t devices) : lanes_(devices) {}

  std::shared_ptr<ClientStats> Open(std::string identity, std::string name);

  // A job that has started must stay in place until Ended().
  void Started(const Job& job);
  void Ended(const Job& job, Time now, Duration device_time, bool failed);
  // `why` is kQueueFull, kDeadline or kCancelled.
  void NeverRan(const Job& job, Code why);

  Usage UsageOf(const ClientStats& stats) const;
  std::vector<PerPriority<LaneStats>> lanes() const;  // The result is indexed by device.
  std::vector<Program> programs() const;
  // Returns spans, which end at `now`, for the running jobs that are not expected to be brief.
  std::vector<Span> Running(Time now) const;
  // Returns the spans of the last kTraceTime, up to about kMaxSpans, and then those of Running().
  std::vector<Span> Trace(Time now) const;

 private:
  void Record(const Job& job, Time now) NPUD_REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::vector<PerPriority<LaneStats>> lanes_ NPUD_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Program>> programs_ NPUD_GUARDED_BY(mutex_);
  std::vector<const Job*> running_ NPUD_GUARDED_BY(mutex_);
  std::deque<Span> spans_ NPUD_GUARDED_BY(mutex_);
  uint64_t first_span_ NPUD_GUARDED_BY(mutex_) = 0;  // This is the number of `spans_.front()`.
  Time coalesce_until_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace npud
