// The child process of `npud -- COMMAND`.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace npud {

// A new folder that only this user can enter, removed with all in it.
class PrivateFolder {
 public:
  PrivateFolder();
  ~PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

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
