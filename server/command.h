// Runs the child process of `npud -- COMMAND`.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace npud {

class Command {
 public:
  // Starts `words` with NPUD_ADDRESS set. If that fails, Status() is 126 or 127, as in a shell.
  Command(const std::vector<std::string>& words, const std::string& address);

  // Passes on a signal, unless the terminal has sent it to the command too.
  void Signal(int number) const;

  // Returns the exit status as a shell reports it, or nothing while the command runs.
  std::optional<int> Status();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace npud
