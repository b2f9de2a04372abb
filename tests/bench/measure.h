// Times actions, and prints the rows of a benchmark's table.
#pragma once

#include <algorithm>
#include <functional>
#include <print>
#include <thread>
#include <vector>

#include "proto/base/time.h"

namespace npud::bench {

// Collects durations in microseconds.
class Samples {
 public:
  void Add(double microseconds) { values_.push_back(microseconds); }

  double Percentile(double percent) const {
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    return sorted.at(static_cast<size_t>(percent / 100 * static_cast<double>(sorted.size() - 1)));
  }
  double p50() const { return Percentile(50); }
  double p99() const { return Percentile(99); }
  const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

inline double Microseconds(Duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

template <typename Action>
double TimeOf(const Action& action) {
  const Time start = Clock::now();
  action();
  return Microseconds(Clock::now() - start);
}

// Times the actions in alternating bursts, so that drift in the machine's speed affects all alike.
inline std::vector<Samples> Compare(const std::vector<std::function<void()>>& actions, int rounds,
                                    Duration burst) {
  std::vector<Samples> samples(actions.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < actions.size(); ++i) {
      // The pause lets the previous action's threads stop spinning.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      for (const Time end = Clock::now() + burst / 5; Clock::now() < end;) actions[i]();
      for (const Time end = Clock::now() + burst; Clock::now() < end;)
        samples[i].Add(TimeOf(actions[i]));
    }
  }
  return samples;
}

inline int Main(const std::function<void()>& benchmark) try {
  benchmark();
  return 0;
} catch (const std::exception& exception) {
  std::println(stderr, "{}", exception.what());
  return 1;
}

inline void PrintLatency(std::string_view name, const Samples& samples) {
  std::println("  {:<58} p50 {:>9.2f} us   p99 {:>9.2f} us", name, samples.p50(), samples.p99());
}

inline void PrintFigure(std::string_view name, double value, std::string_view unit) {
  std::println("  {:<58} {:>13.2f} {}", name, value, unit);
}

inline void PrintResult(std::string_view name, double value, std::string_view unit,
                        std::string_view target) {
  std::println("> {:<58} {:>13.2f}{:<4} ({})", name, value, unit, target);
  std::fflush(stdout);
}

}  // namespace npud::bench
