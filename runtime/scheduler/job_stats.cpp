#include "runtime/scheduler/job_stats.h"

#include <algorithm>

#include "runtime/scheduler/job.h"

namespace npud {
namespace {

// Once kCoalesceSpans spans end within kCoalesceWindow, a client's jobs are joined into spans up to
// that long.
constexpr size_t kCoalesceSpans = 256;
constexpr Duration kCoalesceWindow = std::chrono::milliseconds(40);

JobStats::Span SpanOf(const Job& job, uint32_t jobs, Time end) {
  return {job.account->stats, job.device,  job.priority, job.billed_cores, jobs,
          job.entered,        job.started, end};
}

}  // namespace

void Histogram::Add(Duration time) {
  size_t bucket = 0;
  while (bucket < kBoundsUs.size() && time > std::chrono::microseconds(kBoundsUs[bucket])) ++bucket;
  ++counts[bucket];
}

std::shared_ptr<JobStats::ClientStats> JobStats::Open(std::string identity, std::string name) {
  auto stats = std::make_shared<ClientStats>();
  stats->identity = std::move(identity);
  stats->name = std::move(name);
  const Lock lock(mutex_);
  for (const auto& program : programs_) {
    if (program->identity == stats->identity && program->name == stats->name)
      stats->program = program;
  }
  if (stats->program) return stats;
  if (programs_.size() == kMaxPrograms) {
    const auto gone = std::ranges::find_if(
        programs_, [](const auto& program) { return program.use_count() == 1; });
    if (gone == programs_.end()) return stats;
    programs_.erase(gone);
  }
  stats->program = std::make_shared<Program>(Program{stats->identity, stats->name});
  programs_.push_back(stats->program);
  return stats;
}

void JobStats::Started(const Job& job) {
  if (job.brief()) return;
  const Lock lock(mutex_);
  running_.push_back(&job);
}

void JobStats::Ended(const Job& job, Time now, Duration device_time, bool failed) {
  const auto held = std::chrono::duration_cast<Duration>((now - job.started - job.preempted) *
                                                         double{job.billed_cores});
  const auto add_to = [&](Usage& usage) {
    ++usage.jobs;
    usage.urgent_jobs += job.priority == Priority::kHigh ? 1 : 0;
    usage.failed += failed ? 1 : 0;
    usage.held += held;
    usage.device_time += device_time;
    usage.queued += job.started - job.entered;
    usage.ran += now - job.started;
    usage.preempted += job.preempted;
  };
  ClientStats& stats = *job.account->stats;
  const Lock lock(mutex_);
  if (!job.brief()) std::erase(running_, &job);
  LaneStats& lane = lanes_[job.device][job.priority];
  add_to(lane.usage);
  add_to(stats.usage);
  if (stats.program) add_to(stats.program->usage);
  lane.queued.Add(job.started - job.entered);
  lane.latency.Add(now - job.entered);
  Record(job, now);
}

void JobStats::NeverRan(const Job& job, Code why) {
  const Lock lock(mutex_);
  LaneStats& lane = lanes_[job.device][job.priority];
  if (why == Code::kQueueFull) ++lane.refused;
  if (why == Code::kDeadline) ++lane.expired;
  if (why == Code::kCancelled) ++lane.cancelled;
}

Usage JobStats::UsageOf(const ClientStats& stats) const {
  const Lock lock(mutex_);
  return stats.usage;
}

std::vector<PerPriority<JobStats::LaneStats>> JobStats::lanes() const {
  const Lock lock(mutex_);
  return lanes_;
}

std::vector<JobStats::Program> JobStats::programs() const {
  std::vector<Program> programs;
  programs.reserve(kMaxPrograms);
  const Lock lock(mutex_);
  for (const auto& program : programs_) programs.push_back(*program);
  return programs;
}

std::vector<JobStats::Span> JobStats::Running(Time now) const {
  std::vector<Span> spans;
  const Lock lock(mutex_);
  spans.reserve(running_.size());
  for (const Job* job : running_) spans.push_back(SpanOf(*job, 0, std::max(now, job->started)));
  return spans;
}

std::vector<JobStats::Span> JobStats::Trace(Time now) const {
  std::vector<Span> spans;
  spans.reserve(kMaxSpans);
  // The spans are copied a few at a time, because every job waits for this lock as it ends.
  for (uint64_t next = 0; spans.size() < kMaxSpans;) {
    const Lock lock(mutex_);
    next = std::max(next, first_span_);
    const uint64_t end = std::min<uint64_t>(next + kCoalesceSpans, first_span_ + spans_.size());
    if (next == end || spans_[next - first_span_].started > now) break;
    for (; next < end; ++next) spans.push_back(spans_[next - first_span_]);
  }
  std::erase_if(spans, [now](const Span& span) { return now - span.ended > kTraceTime; });
  for (Span& span : Running(now)) spans.push_back(std::move(span));
  return spans;
}

void JobStats::Record(const Job& job, Time now) {
  ClientStats& stats = *job.account->stats;
  if (now < coalesce_until_ && stats.spans_end > first_span_) {
    Span& latest = spans_[stats.spans_end - 1 - first_span_];
    if (latest.device == job.device && latest.priority == job.priority &&
        now - latest.started < kCoalesceWindow) {
      ++latest.jobs;
      latest.ended = std::max(latest.ended, now);
      return;
    }
  }
  spans_.push_back(SpanOf(job, 1, now));
  stats.spans_end = first_span_ + spans_.size();
  if (spans_.size() >= kCoalesceSpans)
    coalesce_until_ = spans_[spans_.size() - kCoalesceSpans].ended + kCoalesceWindow;
  for (; spans_.size() > kMaxSpans || now - spans_.front().ended > kTraceTime; ++first_span_)
    spans_.pop_front();
}

}  // namespace npud
