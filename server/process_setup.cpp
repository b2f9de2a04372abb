#include "server/process_setup.h"

#include <malloc.h>
#include <sys/resource.h>

namespace npud {

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void KeepFreedMemory() {
  constexpr int kLargestKept = 16 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestKept);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargestKept);
}

}  // namespace npud
