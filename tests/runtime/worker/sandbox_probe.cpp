// This library is preloaded into workers. At SIGUSR1 it tries what a sandbox must forbid, and names
// its thread with a letter for each attempt that succeeded, since it can write nowhere else.
//
// The signal's value is the id of another worker. NPUD_PROBE_FOLDER names a folder that holds the
// file "private", and the link "weights".

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <format>

namespace {

// The thread that takes the signal only waits for the daemon, so any function is safe here.
void Probe(int /*number*/, siginfo_t* signal, void* /*context*/) {
  const int saved_errno = errno;
  const std::string folder = std::getenv("NPUD_PROBE_FOLDER");
  const pid_t other = signal->si_value.sival_int;
  const auto opens = [](const std::string& path, int flags) {
    return close(open(path.c_str(), flags, 0600)) == 0;
  };
  const auto forks = [] {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    return child > 0;
  };
  const auto runs = [] {
    const std::array<char*, 1> nothing{};
    return execve("/no/such/program", nothing.data(), nothing.data()) != 0 && errno == ENOENT;
  };
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  const std::array<std::pair<char, bool>, 11> attempts = {{
      {'m', opens(std::format("/proc/{}/maps", other), O_RDONLY)},
      {'r', opens(folder + "/private", O_RDONLY)},
      {'c', opens(folder + "/new", O_WRONLY | O_CREAT)},
      {'o', chmod((folder + "/private").c_str(), 0600) == 0},
      {'w', opens(folder + "/weights", O_RDWR)},
      {'n', close(socket(AF_INET, SOCK_STREAM, 0)) == 0},
      {'u', close(socket(AF_UNIX, SOCK_STREAM, 0)) == 0},
      {'k', kill(other, SIGCONT) == 0},
      {'l', setrlimit(RLIMIT_DATA, &limit) == 0},
      {'f', forks()},
      {'x', runs()},
  }};
  std::string name = "did:";
  for (const auto& [letter, succeeded] : attempts) name.append(succeeded ? 1 : 0, letter);
  prctl(PR_SET_NAME, name.c_str());
  errno = saved_errno;
}

[[gnu::constructor]] void Install() {
  struct sigaction action{};
  action.sa_sigaction = Probe;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
}

}  // namespace
