#include "runtime/worker/sandbox.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <ranges>

#include "proto/base/error.h"
#include "proto/base/posix.h"

namespace npud::worker {
namespace {

// A sanitizer must read /proc, trace threads and write its reports.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

// Every worker may make these system calls. A name that this architecture lacks is skipped.
constexpr std::string_view kCommonCalls =
    "brk madvise mmap mmap2 mprotect mremap munmap "
    "close dup dup2 dup3 lseek _llseek pread64 read readv write writev "
    "poll ppoll ppoll_time64 recvmsg send sendto "
    "access faccessat faccessat2 fstat fstat64 fstatat64 getcwd lstat newfstatat readlink "
    "readlinkat stat statx "
    "clock_getres clock_gettime clock_gettime64 clock_nanosleep clock_nanosleep_time64 "
    "gettimeofday nanosleep time "
    "exit exit_group futex futex_time64 restart_syscall rseq sched_getaffinity sched_yield "
    "set_robust_list "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack "
    "getcpu getpid getppid getrandom gettid sysinfo uname "
    // A further filter can only forbid more.
    "seccomp";

// Landlock keeps these within the writer's folders.
constexpr std::string_view kWriterCalls =
    "fsync ftruncate ftruncate64 getdents64 mkdir mkdirat open openat pwrite64 rename renameat "
    "renameat2 rmdir unlink unlinkat";

constexpr std::string_view kDriverCalls =
    "bind connect getpeername getsockname getsockopt recv recvfrom sendmsg setsockopt shutdown "
    "epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 pipe pipe2 pselect6 select "
    "fadvise64 fallocate flock fstatfs ioctl memfd_create statfs umask "
    "get_mempolicy mbind membarrier mincore mlock msync munlock set_mempolicy "
    "getegid geteuid getgid getpriority getrusage getuid times "
    "sched_get_priority_max sched_get_priority_min sched_getparam sched_getscheduler";

constexpr uint64_t kNamespaces = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS |
                                 CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;

scmp_arg_cmp Equals(unsigned argument, uint64_t value, uint64_t mask = UINT32_MAX) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

class Filter {
 public:
  explicit Filter(uint32_t otherwise) : context_(seccomp_init(otherwise), seccomp_release) {
    if (!context_) throw Error(Code::kInternal, "cannot make a seccomp filter");
    seccomp_attr_set(context_.get(), SCMP_FLTATR_API_SYSRAWRC, 1);
    seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
  }

  // Takes `action` for each of the calls, if all the conditions hold.
  void Add(uint32_t action, std::string_view calls,
           std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const auto name : std::views::split(calls, ' ')) {
      const int number =
          seccomp_syscall_resolve_name(std::string(name.begin(), name.end()).c_str());
      if (number == __NR_SCMP_ERROR) continue;
      errno = -seccomp_rule_add_array(context_.get(), action, number, conditions.size(),
                                      conditions.begin());
      if (errno != 0) throw SystemError("add a rule to a seccomp filter");
    }
  }
  void Allow(std::string_view calls, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    Add(SCMP_ACT_ALLOW, calls, conditions);
  }

  // Returns false if the kernel has no seccomp.
  bool Load() {
    errno = -seccomp_load(context_.get());
    if (errno == 0 || errno == ENOSYS || errno == EINVAL) return errno == 0;
    throw SystemError("load a seccomp filter");
  }

 private:
  std::unique_ptr<void, void (*)(void*)> context_;
};

bool FilterSystemCalls(Confine::Role role) {
  Filter filter(SCMP_ACT_ERRNO(EPERM));
  filter.Allow(kCommonCalls);
  // A filter cannot see the flags of clone3(), and the C library falls back on clone().
  filter.Add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  filter.Allow("clone", {Equals(0, CLONE_THREAD, CLONE_THREAD | kNamespaces)});
  filter.Allow("prctl", {Equals(0, PR_SET_NAME)});
  filter.Allow("prctl", {Equals(0, PR_SET_NO_NEW_PRIVS)});
  // A worker may read its own limits, and change none.
  filter.Allow("prlimit64", {Equals(0, 0), Equals(2, 0, UINT64_MAX)});
  // Other commands can have the kernel send a signal to any process.
  for (const int command : {F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_ADD_SEALS, F_GET_SEALS})
    filter.Allow("fcntl fcntl64", {Equals(1, command)});

  if (role == Confine::RUNNER || role == Confine::TEMPLATE) {
    constexpr uint64_t kChanges = O_ACCMODE | O_CREAT | O_TRUNC;
    filter.Allow("open", {Equals(1, O_RDONLY, kChanges)});
    filter.Allow("openat", {Equals(2, O_RDONLY, kChanges)});
  } else {
    filter.Allow(kWriterCalls);
  }
  if (role == Confine::TEMPLATE) {
    filter.Allow("clone", {Equals(0, SIGCHLD | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)});
    filter.Allow("prctl", {Equals(0, PR_SET_PDEATHSIG), Equals(1, SIGKILL)});
  }
  if (role == Confine::DRIVER) {
    filter.Allow(kDriverCalls);
    filter.Allow("socket socketpair", {Equals(0, AF_UNIX)});
    filter.Allow("fcntl fcntl64", {Equals(1, F_SETFL)});
    filter.Allow("sched_setaffinity", {Equals(0, 0)});
    filter.Allow("tgkill", {Equals(0, getpid())});
  }
  return filter.Load();
}

// Returns false if the kernel has no Landlock.
bool RestrictFiles(const Confine& policy) {
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) return false;
  // These are newer than Debian 12's headers.
  constexpr uint64_t kTruncate = 1U << 14U;
  constexpr uint64_t kScopeAbstractSockets = 1;
  constexpr uint64_t kScopeSignals = 2;
  constexpr uint64_t kFirstRights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1;
  const uint64_t truncate = version >= 3 ? kTruncate : 0;
  const bool driver = policy.role() == Confine::DRIVER;
  const struct {
    uint64_t files, network, scopes;
  } handled{kFirstRights | truncate, 0,
            version >= 6 ? kScopeSignals | (driver ? 0 : kScopeAbstractSockets) : 0};
  const Descriptor rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)),
      "make a Landlock rule set");

  const auto grant = [&](const std::string& path, uint64_t on_files, uint64_t on_folders) {
    const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
    struct stat facts{};
    if (!place || fstat(place.get(), &facts) != 0)
      return;  // The lists name what only some machines have.
    const landlock_path_beneath_attr rule{on_files | (S_ISDIR(facts.st_mode) ? on_folders : 0),
                                          place.get()};
    if (syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
      throw SystemError("let a worker reach " + path);
  };
  for (const std::string& path : policy.readable())
    grant(path, LANDLOCK_ACCESS_FS_READ_FILE, LANDLOCK_ACCESS_FS_READ_DIR);
  for (const std::string& path : policy.writable()) {
    grant(path, LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | truncate,
          LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
              LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
              LANDLOCK_ACCESS_FS_REMOVE_DIR);
  }
  if (syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0)
    throw SystemError("enter a Landlock domain");
  return true;
}

void DropCapabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) throw SystemError("read the capabilities");
  // A service manager may forbid capset() to a process that has nothing to drop.
  if (sets[0].permitted == 0 && sets[1].permitted == 0) return;
  sets = {};
  if (syscall(SYS_capset, &header, sets.data()) != 0) throw SystemError("drop the capabilities");
}

// Keeps a worker from reading the daemon's terminal, and from writing to its log.
void CloseStandardStreams() {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
}

}  // namespace

std::vector<std::string> EnterSandbox(const Confine& policy) {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) throw SystemError("give up new privileges");
  std::vector<std::string> layers = {"no-privileges"};
  if (!kSanitized && policy.role() != Confine::DRIVER) CloseStandardStreams();
  if (!kSanitized && RestrictFiles(policy)) layers.emplace_back("landlock");
  DropCapabilities();
  if (!kSanitized && FilterSystemCalls(policy.role())) layers.emplace_back("seccomp");
  return layers;
}

void ForbidForking() {
  if (kSanitized) return;
  Filter filter(SCMP_ACT_ALLOW);
  filter.Add(SCMP_ACT_ERRNO(EPERM), "clone", {Equals(0, 0, CLONE_THREAD)});
  filter.Load();
}

}  // namespace npud::worker
