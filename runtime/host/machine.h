// What this process may use of the machine, and how its threads rank there.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "proto/base/job_types.h"

namespace npud {

// Both follow CPU affinity and cgroup limits.
uint32_t UsableCores();
uint64_t UsableMemory();

struct CpuFacts {
  std::string name;
  std::string features;
  uint32_t current_mhz = 0;  // zero if unknown
  uint32_t max_mhz = 0;
};

CpuFacts ReadCpuFacts();

// Whether threads may be raised far enough above the process's own rank for urgent work to take
// a core outright. If not, normal work steps down a little instead.
bool MayRaiseThreads();

// Ranks the calling thread, which must have the process's own rank or that lane's, for work of
// `priority`.
void SetThreadPriority(Priority priority);

// Does long work on a thread of the normal lane's rank, which gives way to any that wakes, and
// waits for it. What it throws passes through.
void RunAtNormalPriority(const std::function<void()>& work);

}  // namespace npud
