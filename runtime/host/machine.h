// Finds what this process may use of the machine, and sets the priorities of its threads.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "proto/base/job_types.h"

namespace npud {

// These two respect cgroup limits, and UsableCores() also respects CPU affinity.
uint32_t UsableCores();
uint64_t UsableMemory();

struct CpuFacts {
  std::string name;
  std::string features;
  uint32_t current_mhz = 0;  // This is zero if it is unknown.
  uint32_t max_mhz = 0;
};

CpuFacts ReadCpuFacts();

// Returns whether a thread's priority may be raised far enough above the process's for urgent work
// to take a core outright. If not, the priority of normal work is lowered a little instead.
bool MayRaiseThreads();

// Sets the calling thread's name and kernel priority for jobs of `priority`. The thread must still
// have the process's priority, or already have this one.
void SetThreadPriority(Priority priority);
// Does the same for a thread of a worker. The threads that it starts from then on inherit that.
// A `brief` thread runs only short jobs, and yields between them.
void SetThreadPriority(Priority priority, pid_t thread, bool brief = false);

// Runs long `work` on a new thread at the priority of normal jobs, which gives way to any thread
// that wakes. Blocks until `work` ends, and rethrows what it throws.
void RunAtNormalPriority(const std::function<void()>& work);

}  // namespace npud
