// Client processes that run jobs during the same span of time.
#pragma once

#include <functional>

#include "tests/bench/measure.h"
#include "tests/support/process.h"

namespace npud::bench {

struct Role {
  using Job = std::function<void()>;

  // Runs in the client's process, once for each of its threads. Returns what one job is.
  std::function<Job()> prepare;
  int processes = 1;
  int threads = 1;
  Duration period{};  // from one job's start to the next; zero for back to back
};

struct Tally {
  std::vector<double> jobs_per_second;  // for each role
  Samples paced;                        // the latencies of the role that has a period
  double memory_mib = 0;                // PSS of all the clients and the daemon
  // From the daemon: for each role, seconds of cores.
  std::vector<double> device_seconds;
};

// Starts the processes, lets them settle, measures for `span`, and kills them. `daemon` may be
// null. `at_end` is called while they still live.
Tally Measure(
    const std::vector<Role>& roles, Duration span, const testing::Daemon* daemon,
    const std::function<void()>& at_end = [] {});

}  // namespace npud::bench
