#include "runtime/devices/worker_host.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>
#include <future>

namespace npud {
namespace {

using worker::Mailbox;

// Returns the new process's id, or else minus the error's number.
pid_t StartProgram(const std::filesystem::path& program, const Mailbox::Ends& ends) {
  // These copies cannot be in the way of the numbers that the worker expects.
  const Descriptor socket(
      fcntl(ends.worker_socket.get(), F_DUPFD_CLOEXEC, worker::kMemoryDescriptor + 1));
  const Descriptor memory(fcntl(ends.memory.get(), F_DUPFD_CLOEXEC, worker::kMemoryDescriptor + 1));
  if (!socket || !memory) return -errno;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), worker::kSocketDescriptor);
  posix_spawn_file_actions_adddup2(&actions, memory.get(), worker::kMemoryDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, worker::kMemoryDescriptor + 1);
  // In a group of their own, workers get no Ctrl-C, and so can finish their jobs while the daemon
  // drains.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::string parent = std::to_string(getpid());
  const std::array<const char*, 3> words = {program.c_str(), parent.c_str()};
  pid_t child = 0;
  const int failure = posix_spawn(&child, words[0], &actions, &attributes,
                                  const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure == 0 ? child : -failure;
}

// Closes the daemon's copy of the worker's end, so that its death shows, and waits for its
// greeting.
std::pair<Mailbox, Mailbox::Greeting> Connect(Mailbox::Ends ends) {
  ends.worker_socket = {};
  Mailbox mailbox(Mailbox::kDaemon, std::move(ends.daemon_socket), ends.memory);
  const std::optional<Mailbox::Greeting> greeting =
      mailbox.AwaitGreeting(Clock::now() + kControlTimeout);
  if (!greeting) throw WorkerLost(0, /*taken=*/true, /*timed_out=*/false);
  return {std::move(mailbox), *greeting};
}

}  // namespace

std::unique_ptr<WorkerConnection> WorkerHost::Spawn(WorkerInfo info) {
  Mailbox::Ends ends = Mailbox::Create();
  std::packaged_task start([&] { return StartProgram(program_, ends); });
  std::future<pid_t> started = start.get_future();
  parent_thread_.Post(std::move(start));
  info.pid = started.get();
  errno = -info.pid;
  if (info.pid < 0) throw SystemError("start " + program_.native());
  std::shared_ptr<WorkerProcess> process = Adopt(std::move(info), /*is_child=*/true);
  auto [mailbox, greeting] = Connect(std::move(ends));
  return std::make_unique<WorkerConnection>(std::move(process), std::move(mailbox),
                                            greeting.thread);
}

std::unique_ptr<WorkerConnection> WorkerHost::Branch(WorkerConnection& parent,
                                                     worker::Branch::Kind kind, WorkerInfo info) {
  Mailbox::Ends ends = Mailbox::Create();
  parent.NewRequest().mutable_branch()->set_kind(kind);
  parent.Call(CallWait::Within(kControlTimeout),
              std::array{ends.worker_socket.get(), ends.memory.get()});
  auto [mailbox, greeting] = Connect(std::move(ends));
  info.pid = greeting.pid;
  return std::make_unique<WorkerConnection>(kind == worker::Branch::THREAD
                                                ? parent.process()
                                                : Adopt(std::move(info), /*is_child=*/false),
                                            std::move(mailbox), greeting.thread);
}

std::vector<WorkerInfo> WorkerHost::Workers() const {
  std::vector<std::shared_ptr<WorkerProcess>> processes;  // They are released outside the lock.
  {
    const Lock lock(mutex_);
    for (const auto& process : processes_) processes.push_back(process.lock());
  }
  std::vector<WorkerInfo> infos;
  for (const auto& process : processes) {
    if (process && process->alive()) infos.push_back(process->info());
  }
  return infos;
}

std::shared_ptr<WorkerProcess> WorkerHost::Adopt(WorkerInfo info, bool is_child) {
  auto process = std::make_shared<WorkerProcess>(std::move(info), is_child);
  const Lock lock(mutex_);
  std::erase_if(processes_, [](const auto& other) { return other.expired(); });
  processes_.push_back(process);
  return process;
}

std::vector<std::string> Confine(WorkerConnection& connection, worker::Confine::Role role,
                                 const std::vector<std::filesystem::path>& readable,
                                 const std::vector<std::filesystem::path>& writable) {
  worker::Confine& policy = *connection.NewRequest().mutable_confine();
  policy.set_role(role);
  // The engine and the C library read these whenever an instance is made.
  for (const char* path : {"/proc/cpuinfo", "/sys/devices/system/cpu"}) policy.add_readable(path);
  for (const auto& path : readable) policy.add_readable(path);
  for (const auto& path : writable) policy.add_writable(path);
  return ReadSandboxLayers(connection.Call());
}

}  // namespace npud
