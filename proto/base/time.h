// Names the clock that all deadlines and durations use.
#pragma once

#include <chrono>
#include <cstdint>

namespace npud {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
inline constexpr Time kNever = Time::max();

constexpr double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

// Returns the time that lies `microseconds` from now. Zero, or more than a year, means no deadline.
inline Time DeadlineAfter(uint64_t microseconds) {
  constexpr uint64_t kYear = uint64_t{365} * 24 * 3600 * 1'000'000;
  if (microseconds == 0 || microseconds > kYear) return kNever;
  return Clock::now() + std::chrono::microseconds(microseconds);
}

}  // namespace npud
