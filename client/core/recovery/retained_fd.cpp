#include "client/core/recovery/retained_fd.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "proto/base/mutex.h"

namespace npud::client {
namespace {

constexpr rlim_t kMaxLow = 128;
constexpr rlim_t kLargeFdLimit = 65536;

std::atomic<uint32_t> low_count = 0;

// Duplicates `file` to a number that the program is unlikely to need, or returns -1. A descriptor
// stays valid above the soft limit, so the limit need only be raised for a moment.
int DuplicateToHighFd(int file) {
  static Mutex mutex;
  const Lock lock(mutex);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur >= kLargeFdLimit) return fcntl(file, F_DUPFD_CLOEXEC, FD_SETSIZE);
  // If the soft limit cannot be raised, the lower half of the numbers is left to the program.
  if (limit.rlim_cur == limit.rlim_max)
    return fcntl(file, F_DUPFD_CLOEXEC,
                 static_cast<int>(std::max<rlim_t>(limit.rlim_cur / 2, FD_SETSIZE)));
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, static_cast<int>(limit.rlim_cur));
  setrlimit(RLIMIT_NOFILE, &limit);
  return moved;
}

}  // namespace

RetainedFd::RetainedFd(Descriptor file) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (low_count < std::min(kMaxLow, limit.rlim_cur / 8)) {
    low_ = CountGuard(low_count);
    file_ = std::move(file);
  } else {
    file_ = Descriptor(DuplicateToHighFd(file.get()));
  }
}

}  // namespace npud::client
