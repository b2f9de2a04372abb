#include "runtime/onnx/loader.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <format>

#include "proto/base/error.h"
#include "proto/base/posix.h"

namespace npud::onnx {

void Loader::Run(const std::filesystem::path& folder, const std::stop_token& stop_token) const {
  // The child's output is a pipe only so that its end can be waited for with a time limit.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError("create a pipe");
  const Descriptor child_alive(ends[0]);
  pid_t child = 0;
  {
    const Descriptor childs_end(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, childs_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    const std::array<const char*, 5> words = {program.c_str(), engine.c_str(), folder.c_str(),
                                              portable ? "portable" : "cpu"};
    const int failure =
        posix_spawn(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure != 0) throw SystemError(std::format("start {}", program.native()));
  }

  bool in_time = false;
  {
    const std::stop_callback on_abandon(stop_token, [child] { kill(child, SIGKILL); });
    pollfd hang_up{child_alive.get(), 0, 0};
    const auto limit = static_cast<int>(std::chrono::milliseconds(time_limit).count());
    in_time = TEMP_FAILURE_RETRY(poll(&hang_up, 1, limit)) == 1;
  }
  if (!in_time) kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));

  if (stop_token.stop_requested()) throw Error(Code::kCancelled, "the client has gone");
  if (!in_time) {
    throw Error(Code::kLimit, "the model did not load within {} s (load-time-limit)",
                time_limit.count());
  }
  if (WIFSIGNALED(status)) {
    throw Error(Code::kModelUnusable, "the model crashed the engine while loading: {}",
                sigdescr_np(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) != 0) {
    throw Error(Code::kInternal, "the model loader failed; see the daemon's log");
  }
}

}  // namespace npud::onnx
