// Defines the daemon's configurable limits. docs/daemon.md describes them.
#pragma once

#include "proto/base/limits.h"

namespace npud {

// Returns how much of a shared resource one holder may take.
constexpr uint64_t ShareOf(uint64_t all) { return all - all / 4; }

struct Limits {
  // These limit the whole daemon.
  uint64_t pool_size = uint64_t{2} << 30U;
  uint32_t queue_depth = 64;
  uint32_t clients = 1024;
  uint32_t blocks = 32768;
  uint32_t models = 1024;
  uint64_t cache_size = uint64_t{4} << 30U;

  // These limit one client.
  uint64_t client_memory = ShareOf(pool_size);
  uint32_t tasks = 8192;
  uint32_t jobs = kMaxOpenJobs;

  // These limit one model or one job.
  uint64_t model_size = kMaxModelBytes;
  uint64_t job_memory = uint64_t{4} << 30U;
  std::chrono::seconds load_time{120};
  std::chrono::seconds run_time{120};
};

}  // namespace npud
