#include "runtime/host/machine.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <thread>
#include <vector>

#include "proto/base/posix.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

constexpr int kUrgentNice = -20;
// With a larger step, two unrelated busy processes would all but stop normal work.
constexpr int kUnprivilegedStepDown = 5;
// From Linux 6.12 a waking thread displaces one that asked for a longer slice. So a client gets
// its core at once when its result is ready, though normal jobs fill the machine. But a yield
// forfeits a whole slice, so threads that take turns on one core must have equal ones.
constexpr std::chrono::nanoseconds kNormalSlice = std::chrono::milliseconds(6);

// Returns the folders of this process's cgroups and their ancestors that may limit `controller`.
std::vector<fs::path> CgroupFolders(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    const bool unified = controllers.empty();
    if (!unified && !("," + controllers + ",").contains("," + controller + ",")) {
      continue;
    }
    folders.push_back(fs::path("/sys/fs/cgroup") / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

// Returns the first two numbers in a file, with zero for any that it lacks.
std::array<int64_t, 2> ReadNumbers(const fs::path& path) {
  std::array<int64_t, 2> numbers{};
  std::ifstream(path) >> numbers[0] >> numbers[1];
  return numbers;
}

bool SetNiceAndSlice(pid_t thread, int nice, std::chrono::nanoseconds slice) {
  struct {  // This is sched_attr, which the C library does not declare.
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes{
      sizeof attributes, SCHED_OTHER, 0, nice, 0, static_cast<uint64_t>(slice.count()), 0, 0};
  return syscall(SYS_sched_setattr, thread, &attributes, 0) == 0;
}

int ProcessNice() { return getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())); }

}  // namespace

uint32_t UsableCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return std::thread::hardware_concurrency();
  int64_t cores = CPU_COUNT(&allowed);
  for (const fs::path& folder : CgroupFolders("cpu")) {
    const std::array version1 = {ReadNumbers(folder / "cpu.cfs_quota_us")[0],
                                 ReadNumbers(folder / "cpu.cfs_period_us")[0]};
    for (const auto& [quota, period] : {ReadNumbers(folder / "cpu.max"), version1}) {
      if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
    }
  }
  return static_cast<uint32_t>(cores);
}

uint64_t UsableMemory() {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * PageSize();
  for (const fs::path& folder : CgroupFolders("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      const int64_t limit = ReadNumbers(folder / name)[0];
      if (limit > 0) bytes = std::min(bytes, static_cast<uint64_t>(limit));
    }
  }
  return bytes;
}

CpuFacts ReadCpuFacts() {
  CpuFacts facts;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::string value = line.substr(std::min(line.find(':') + 2, line.size()));
    if (line.starts_with("model name")) facts.name = value;
    if (line.starts_with("flags") || line.starts_with("Features")) facts.features = value;
    if (line.starts_with("cpu MHz")) facts.current_mhz = std::strtoul(value.c_str(), nullptr, 10);
  }
  const fs::path frequencies = "/sys/devices/system/cpu/cpu0/cpufreq";
  facts.max_mhz = static_cast<uint32_t>(ReadNumbers(frequencies / "cpuinfo_max_freq")[0] / 1000);
  return facts;
}

bool MayRaiseThreads() {
  static const bool may = [] {
    constexpr int kLeastLead = 15;
    bool raised = false;
    std::thread([&raised] { raised = SetNiceAndSlice(0, kUrgentNice, {}); }).join();
    return raised && ProcessNice() - kUrgentNice >= kLeastLead;
  }();
  return may;
}

void SetThreadPriority(Priority priority) {
  pthread_setname_np(pthread_self(), priority == Priority::kHigh ? "npud-high" : "npud-normal");
  SetThreadPriority(priority, 0);
}

void SetThreadPriority(Priority priority, pid_t thread, bool brief) {
  if (priority == Priority::kNormal) {
    SetNiceAndSlice(thread, ProcessNice() + (MayRaiseThreads() ? 0 : kUnprivilegedStepDown),
                    brief ? std::chrono::nanoseconds() : kNormalSlice);
  } else if (MayRaiseThreads()) {
    SetNiceAndSlice(thread, kUrgentNice, {});
  }
}

void RunAtNormalPriority(const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    SetThreadPriority(Priority::kNormal);
    work();
  }).get();
}

}  // namespace npud
