// Writes the scheduling trace. Each device appears as a process, whose threads are rows of jobs,
// with the high-priority rows on top.

#include <format>

#include "server/http/routes.h"
#include "server/monitoring/monitoring.h"

namespace npud {
namespace {

using Span = JobStats::Span;

constexpr size_t kFirstNormalRow = 100'000;
constexpr Duration kWaitWorthShowing = std::chrono::microseconds(50);

class TraceWriter {
 public:
  TraceWriter(const Identity& asker, Time origin) : asker_(asker), origin_(origin) {}

  // `spans` must be the device's own, sorted by start time.
  void AddDevice(size_t id, const std::string& kind, std::span<const Span> spans) {
    process_ = id + 1;
    Event(R"("ph":"M","name":"process_name","args":{{"name":{}}})",
          Quoted(std::format("device {}: {}", id, kind)));
    // These are the intervals in which urgent jobs ran, trimmed so that they do not overlap.
    std::vector<Span> urgent;
    for (const Span& span : spans) {
      const Time from = urgent.empty() ? span.started : std::max(span.started, urgent.back().ended);
      if (span.priority == Priority::kHigh && span.ended > from)
        urgent.emplace_back(span).started = from;
    }
    rows_ = {};
    for (const Span& span : spans) AddJob(span, urgent);
  }

  std::string Finish() const {
    return R"({"displayTimeUnit":"ms","traceEvents":[)" + events_ + "]}\n";
  }

 private:
  void AddJob(const Span& span, const std::vector<Span>& urgent) {
    const size_t row = TakeRow(span);
    const Duration queued = span.started - span.entered;
    Slice(row, NameOf(span), span.started, span.ended,
          std::format(R"("finished_jobs":{},"cores":{},"queued_us":{:.3f})", span.jobs, span.cores,
                      Seconds(queued) * 1e6));
    if (queued >= kWaitWorthShowing) {
      ++waits_;
      for (const auto& [phase, time] :
           {std::pair('b', span.entered), std::pair('e', span.started)}) {
        Event(R"("ph":"{}","cat":"queue","id2":{{"local":"{}"}},"name":{},"ts":{:.3f})", phase,
              waits_, Quoted("waiting: " + NameOf(span)), Stamp(time));
      }
    }
    if (span.priority == Priority::kHigh) return;
    for (auto next =
             std::ranges::partition_point(urgent, [&](auto& u) { return u.ended <= span.started; });
         next != urgent.end() && next->started < span.ended && marks_ < JobStats::kMaxSpans;
         ++next, ++marks_) {
      Slice(row, "preempted by " + NameOf(*next), std::max(next->started, span.started),
            std::min(next->ended, span.ended), "");
    }
  }

  // Returns the first row of the span's priority that is free at its start, adding one if need be.
  size_t TakeRow(const Span& span) {
    std::vector<Time>& ends = rows_[span.priority];
    const size_t index =
        std::ranges::find_if(ends, [&](Time end) { return end <= span.started; }) - ends.begin();
    const bool urgent = span.priority == Priority::kHigh;
    const size_t row = (urgent ? 1000 : kFirstNormalRow) + index;
    if (index == ends.size()) {
      ends.emplace_back();
      Event(R"("ph":"M","name":"thread_name","tid":{},"args":{{"name":"{}"}})", row,
            urgent ? "high" : "normal");
    }
    ends[index] = span.ended;
    return row;
  }

  void Slice(size_t row, const std::string& name, Time start, Time end,
             std::string_view arguments) {
    Event(R"("ph":"X","tid":{},"name":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}})", row,
          Quoted(name), Stamp(start), Seconds(end - start) * 1e6, arguments);
  }

  template <typename... Values>
  void Event(std::format_string<Values...> fields, Values&&... values) {
    events_ += std::format("{}{{\"pid\":{},", events_.empty() ? "\n" : ",\n", process_);
    std::format_to(std::back_inserter(events_), fields, std::forward<Values>(values)...);
    events_ += '}';
  }

  std::string NameOf(const Span& span) const {
    return MaySee(asker_, span.stats->identity) ? span.stats->name : "(another user)";
  }
  double Stamp(Time time) const { return Seconds(time - origin_) * 1e6; }

  const Identity& asker_;
  const Time origin_;
  std::string events_;
  size_t process_ = 0;
  PerPriority<std::vector<Time>> rows_;  // This holds the time at which each row is free again.
  size_t waits_ = 0;
  size_t marks_ = 0;
};

}  // namespace

std::string GetTrace(Runtime& runtime, const Identity& asker) {
  Time origin = Clock::now();
  std::vector<Span> spans = runtime.scheduler().job_stats().Trace(origin);
  for (const Span& span : spans) origin = std::min(origin, span.entered);
  std::ranges::sort(spans, [](const Span& a, const Span& b) {
    return std::tie(a.device, a.started) < std::tie(b.device, b.started);
  });
  TraceWriter writer(asker, origin);
  auto first = spans.begin();
  for (size_t id = 0; id < runtime.devices().size(); ++id) {
    const auto last =
        std::find_if(first, spans.end(), [id](const Span& span) { return span.device != id; });
    writer.AddDevice(id, runtime.devices()[id]->info().name, {std::exchange(first, last), last});
  }
  return writer.Finish();
}

}  // namespace npud
