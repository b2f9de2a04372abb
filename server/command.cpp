#include "server/command.h"

#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>

#include "proto/base/error.h"

namespace npud {

Command::Command(const std::vector<std::string>& words, const std::string& address) {
  constexpr std::string_view kVariable = "NPUD_ADDRESS=";
  std::string setting = std::format("{}{}", kVariable, address);
  std::vector<char*> environment = {setting.data()};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(kVariable)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = const_cast<char*>(words[i].c_str());

  errno = posix_spawnp(&pid_, arguments[0], nullptr, nullptr, arguments.data(), environment.data());
  if (errno != 0) {
    status_ = errno == ENOENT ? 127 : 126;
    spdlog::error("{}", SystemError("run " + Printable(words[0])).what());
  }
}

void Command::Signal(int number) const {
  const bool from_terminal = number == SIGINT && tcgetpgrp(STDIN_FILENO) == getpgrp();
  if (!status_ && !from_terminal) kill(pid_, number);
}

std::optional<int> Command::Status() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

}  // namespace npud
