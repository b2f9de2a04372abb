#include "runtime/devices/worker_process.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <fstream>

namespace npud {
namespace {

// A worker that is stuck in a driver may never end.
constexpr Duration kExitTimeout = std::chrono::seconds(10);

}  // namespace

WorkerProcess::WorkerProcess(WorkerInfo info, bool is_child)
    : info_(std::move(info)),
      is_child_(is_child),
      pidfd_(static_cast<int>(syscall(SYS_pidfd_open, info_.pid, 0))) {
  if (!pidfd_ && errno != ESRCH) {
    const Error error = SystemError("watch a worker");
    if (is_child_) kill(info_.pid, SIGKILL), waitpid(info_.pid, nullptr, 0);
    throw Error(error);
  }
  clock_getcpuclockid(info_.pid, &clock_);
}

WorkerProcess::~WorkerProcess() {
  Kill();
  // The first process of a container also inherits each worker whose parent dies first.
  if ((!is_child_ && getpid() != 1) || !AwaitExit(kExitTimeout)) return;
  siginfo_t ending{};
  waitid(P_PIDFD, pidfd_.get(), &ending, WEXITED | WNOHANG);
}

void WorkerProcess::Kill() const {
  syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0);
}

bool WorkerProcess::AwaitExit(Duration timeout) const {
  pollfd state{pidfd_.get(), POLLIN, 0};
  const auto milliseconds =
      static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
  return !pidfd_ || TEMP_FAILURE_RETRY(poll(&state, 1, milliseconds)) == 1;
}

void WorkerProcess::LimitMemory(uint64_t bytes) const {
  // The sixth number counts the pages of private, writable mappings.
  uint64_t pages = 0;
  std::ifstream sizes(std::format("/proc/{}/statm", info_.pid));
  for (int field = 0; field < 6; ++field) sizes >> pages;
  rlimit limit{};
  if (prlimit(info_.pid, RLIMIT_DATA, nullptr, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_cur, pages * PageSize() + bytes);
    if (prlimit(info_.pid, RLIMIT_DATA, &limit, nullptr) == 0) return;
  }
  if (errno != ESRCH) throw SystemError("limit a worker's memory");
}

Duration WorkerProcess::CpuTime() const {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace npud
