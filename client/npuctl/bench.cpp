// Implements `npuctl bench`.

#include <format>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "client/npuctl/model_runner.h"
#include "client/npuctl/units.h"

namespace npud::npuctl {
namespace {

constexpr std::array kParts = {"total", "queued", "running", "overhead"};
constexpr std::array kPercentiles = {50, 90, 99, 100};
using Sample = std::array<float, kParts.size()>;  // The times are in seconds.

// Keeps a uniform random sample of the jobs' times in bounded memory, by reservoir sampling.
class Samples {
 public:
  void Add(Duration total, const client::Timing& timing) {
    constexpr size_t kMax = 4U << 20U;
    const auto seconds = static_cast<float>(Seconds(total));
    const Sample sample = {seconds, timing.queued_seconds, timing.run_seconds,
                           std::max(0.F, seconds - timing.queued_seconds - timing.run_seconds)};
    if (++count_ <= kMax) return kept_.push_back(sample);
    if (const uint64_t place = random_() % count_; place < kMax) kept_[place] = sample;
  }

  uint64_t count() const { return count_; }

  double Percentile(size_t part, size_t percent) {
    const auto place =
        kept_.begin() + static_cast<ptrdiff_t>((kept_.size() * percent + 99) / 100 - 1);
    std::nth_element(kept_.begin(), place, kept_.end(),
                     [part](auto& a, auto& b) { return a[part] < b[part]; });
    return place->at(part);
  }

 private:
  std::vector<Sample> kept_;
  uint64_t count_ = 0;
  std::mt19937_64 random_;
};

class LoadGenerator {
 public:
  LoadGenerator(const RunOptions& run, const BenchOptions& options)
      : runner_(run, /*default_to_zeros=*/true), options_(options) {
    for (uint32_t i = 0; i < options.jobs; ++i) places_.push_back({runner_.NewArguments(sample_)});
    job_options_.device = run.device;
    job_options_.asynchronous = options.jobs > 1;
    if (!options.priority.empty())
      job_options_.priority = options.priority == "high" ? Priority::kHigh : Priority::kNormal;
  }

  // Runs jobs for `span`, and always at least one.
  Samples RunFor(Duration span) {
    Samples samples;
    const Time start = Clock::now();
    const Duration period =
        options_.rate > 0 ? DurationFromSeconds(1 / options_.rate) : Duration::zero();
    size_t next = 0;
    for (Time due = start; next == 0 || std::max(due, Clock::now()) < start + span; due += period) {
      JobSlot& place = places_[next++ % places_.size()];
      Collect(place, samples);
      if (period > Duration::zero()) std::this_thread::sleep_until(due);
      const client::Submission submission{place.arguments, runner_.input_count(), job_options_};
      place.sent = Clock::now();
      if (places_.size() > 1) {
        place.job = runner_.task().Start(submission);
      } else {
        const client::Timing timing = runner_.task().Run(submission);
        samples.Add(Clock::now() - place.sent, timing);
      }
    }
    for (size_t i = 0; i < places_.size(); ++i)
      Collect(places_[(next + i) % places_.size()], samples);
    if (period > Duration::zero()) std::this_thread::sleep_until(start + period * next);
    return samples;
  }

 private:
  // Holds the buffers and the future of one job in flight.
  struct JobSlot {
    std::vector<client::Argument> arguments;
    std::unique_ptr<client::JobFuture> job;
    Time sent;
  };

  static void Collect(JobSlot& place, Samples& samples) {
    if (!place.job) return;
    const client::Timing timing = std::exchange(place.job, nullptr)->Collect();
    samples.Add(Clock::now() - place.sent, timing);
  }

  ModelRunner runner_;
  const v1::session::Finished sample_ = runner_.Run();
  const BenchOptions options_;
  client::JobOptions job_options_;
  std::vector<JobSlot> places_;
};

}  // namespace

std::string Bench(const RunOptions& run, const BenchOptions& options) {
  LoadGenerator load(run, options);
  load.RunFor(DurationFromSeconds(std::min(options.seconds / 5, 1.0)));  // This run only warms up.
  const Time start = Clock::now();
  Samples samples = load.RunFor(DurationFromSeconds(options.seconds));
  const double seconds = Seconds(Clock::now() - start);
  const double rate = static_cast<double>(samples.count()) / seconds;

  nlohmann::ordered_json json = {{"jobs", samples.count()},
                                 {"seconds", seconds},
                                 {"in_flight", options.jobs},
                                 {"jobs_per_second", rate}};
  std::string text = std::format(
      "{:.1f} jobs a second: {} in {:.2f} s, {} in flight\n\n{:8}{:>11}{:>11}{:>11}{:>11}\n", rate,
      samples.count(), seconds, options.jobs, "", "P50", "P90", "P99", "MAX");
  for (size_t part = 0; part < kParts.size(); ++part) {
    text += std::format("{:8}", kParts.at(part));
    for (const int percent : kPercentiles) {
      const double time = samples.Percentile(part, percent);
      json[std::format("{}_seconds", kParts.at(part))]
          [percent == 100 ? "max" : std::format("p{}", percent)] = time;
      text += std::format("{:>11}", TimeText(time));
    }
    text += '\n';
  }
  return options.json ? json.dump(2) + "\n" : text;
}

}  // namespace npud::npuctl
