// Measures client processes that run jobs during the same span of time.
#pragma once

#include <functional>

#include "tests/bench/measure.h"
#include "tests/support/process.h"

namespace npud::bench {

struct Role {
  using Job = std::function<void()>;

  // Runs in the client's process, once for each of its threads, and returns the job to repeat.
  std::function<Job()> prepare;
  int processes = 1;
  int threads = 1;
  Duration period{};  // This is the time between jobs' starts, or zero for back to back.
};

struct Tally {
  std::vector<double> jobs_per_second;  // There is one entry for each role.
  Samples paced;                        // These are the latencies of the role that has a period.
  double memory_mib = 0;  // This is the PSS of the clients, the daemon and its workers.
  // These are each role's core-seconds, as the daemon counted them.
  std::vector<double> device_seconds;
};

// Starts the processes, lets them settle, measures for `span`, and kills them. `daemon` may be
// null. `at_end` is called while they still live.
Tally Measure(
    const std::vector<Role>& roles, Duration span, const testing::Daemon* daemon,
    const std::function<void()>& at_end = [] {});

}  // namespace npud::bench
