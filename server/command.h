// The child process of `npud -- COMMAND`.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace npud {

class Command {
 public:
  // Starts `words` with NPUD_ADDRESS set. One that cannot start has ended as it would in a shell.
  Command(const std::vector<std::string>& words, const std::string& address);

  // Passes on a signal, unless the terminal has sent it to the command too.
  void Signal(int number) const;

  // Its status as a shell reports it; nothing while it runs.
  std::optional<int> Status();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace npud
