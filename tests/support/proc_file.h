// Reads what the kernel says of a process.
#pragma once

#include <sys/types.h>

#include <fstream>
#include <sstream>

namespace npud::testing {

// Returns a file of a process in /proc, which is empty if the process has gone.
inline std::string ProcFile(pid_t pid, const std::string& name) {
  return (std::ostringstream()
          << std::ifstream("/proc/" + std::to_string(pid) + "/" + name).rdbuf())
      .str();
}

}  // namespace npud::testing
