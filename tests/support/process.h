// Runs child processes, including the daemon, for tests. Failures throw.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "npud/v1/session.pb.h"
#include "proto/base/files.h"

namespace npud::testing {

using Words = std::vector<std::string>;

// Owns a child process, which is killed when this object is destroyed or this process ends.
class Child {
 public:
  // Forks. The child exits with 0 once `body` returns, and with 1 if it throws.
  explicit Child(const std::function<void()>& body);
  explicit Child(const Words& command);
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  ~Child();

  void Signal(int number) const;
  // Waits for the child, and returns its exit status, or 128 plus the signal that ended it.
  int Wait();
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

void MustSucceed(Child child);

// Returns whether this run of the tests goes through the network (NPUD_TEST_REMOTE is set).
bool OverNetwork();

inline bool Sanitized() { return std::getenv("NPUD_TEST_SANITIZED") != nullptr; }

// Runs a real npud on a private socket and a loopback port, and points NPUD_ADDRESS at one of them.
class Daemon {
 public:
  // `config` is TOML, in which each "FOLDER" stands for the folder of the socket, npud.sock.
  // `wrapper` is a command to run the daemon under.
  explicit Daemon(std::string config = "", Words wrapper = {});

  // Starts the daemon, and returns once it answers.
  void Start();
  // Sends the signal, waits for the daemon to end, and returns its exit status.
  int Stop(int signal);
  void Restart(int signal);
  void Pause() const;
  void Resume() const;

  v1::session::Status Status() const;
  // Returns the process ids of the workers, or of those that have this role.
  std::vector<pid_t> Workers(std::string_view role = "") const;
  // Returns the PSS of the daemon and its workers.
  double MemoryInMib() const;
  std::string address(const std::string& socket = "npud.sock") const;
  const std::string& network_address() const { return network_address_; }
  const std::filesystem::path& folder() const { return folder_.path(); }
  pid_t pid() const { return process_->pid(); }

 private:
  PrivateFolder folder_;
  std::string config_;
  std::string network_address_ = "127.0.0.1:0";
  Words command_;
  std::optional<Child> process_;
};

// Polls until `condition` holds. Returns false after far longer than anything should take.
bool Eventually(const std::function<bool()>& condition);

std::filesystem::path BuiltFile(const std::string& name);
// Returns the path of a model's file. `name` is a model of tests/models.py, "resnet50", or an
// absolute path without its ".onnx".
std::filesystem::path ModelPath(const std::string& name);
std::string ModelBytes(const std::string& name);

struct Footprint {
  explicit Footprint(pid_t pid);

  // Returns whether no count has grown, except that of threads by at most `spare_threads`.
  bool Within(const Footprint& before, ptrdiff_t spare_threads = 0) const;

  ptrdiff_t descriptors = 0;
  ptrdiff_t threads = 0;
  ptrdiff_t mappings = 0;  // Only mappings of npud's shared memory count.
  double heap_mib = 0;     // This is the resident anonymous memory.
};

// gRPC may keep this many idle threads.
inline constexpr ptrdiff_t kSpareThreads = 8;

double PssInMib(pid_t pid);

// Returns the CPU time of all threads of a process.
double CpuSeconds(pid_t pid);

}  // namespace npud::testing
