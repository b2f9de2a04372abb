// Measures how long a job really ran.
#pragma once

#include <ctime>

#include "proto/base/time.h"

namespace npud {

// Bounds a job's run time by its thread's CPU time. On a crowded machine the elapsed time is far
// longer, and a client billed for it would wait many rounds. Reading the CPU time is a system call,
// so short jobs share a reading.
class ThreadMeter {
 public:
  void Start(Time now) {
    if (now - read_at_ > kResolution) Read(now);
  }

  // Returns the longest that the thread can have run since Start().
  Duration CpuTimeBound() {
    const Time now = Clock::now();
    if (now - read_at_ <= kResolution) return kResolution;
    const Duration before = reading_;
    Read(now);
    return reading_ - before;
  }

 private:
  static constexpr Duration kResolution = std::chrono::microseconds(100);

  void Read(Time now) {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    reading_ = std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    read_at_ = now;
  }

  Time read_at_{};
  Duration reading_{};
};

}  // namespace npud
