// Child processes, the daemon among them. Failures throw.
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

// Killed with this object, or with this process.
class Child {
 public:
  // Forks. The child exits with 0 once `body` returns, and with 1 if it throws.
  explicit Child(const std::function<void()>& body);
  explicit Child(const Words& command);
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  ~Child();

  void Signal(int number) const;
  // Its exit status, or 128 plus the signal that ended it.
  int Wait();
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

void MustSucceed(Child child);

// Whether this run of the tests goes through the network (NPUD_TEST_REMOTE is set).
bool OverNetwork();

inline bool Sanitized() { return std::getenv("NPUD_TEST_SANITIZED") != nullptr; }

// A real npud on a private socket and a loopback port. NPUD_ADDRESS names one from then on.
class Daemon {
 public:
  // `config` is TOML, in which each "FOLDER" stands for the folder of the socket, npud.sock.
  // `wrapper` is a command to run it under.
  explicit Daemon(std::string config = "", Words wrapper = {});

  // Returns once it answers.
  void Start();
  // Returns its exit status.
  int Stop(int signal);
  void Restart(int signal);
  void Pause() const;
  void Resume() const;

  v1::session::Status Status() const;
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

// Polls until `condition` holds; false after far longer than anything should take.
bool Eventually(const std::function<bool()>& condition);

std::filesystem::path BuiltFile(const std::string& name);
// Of a model from tests/models.py, of "resnet50", or of an absolute path without its ".onnx".
std::filesystem::path ModelPath(const std::string& name);
std::string ModelBytes(const std::string& name);

struct Footprint {
  explicit Footprint(pid_t pid);

  // Whether it has no more descriptors or mappings, and no more threads than `spare_threads` more.
  bool Within(const Footprint& before, ptrdiff_t spare_threads = 0) const;

  ptrdiff_t descriptors = 0;
  ptrdiff_t threads = 0;
  ptrdiff_t mappings = 0;  // of npud's shared memory
  double heap_mib = 0;     // resident, and of no file
};

// As many as gRPC may keep.
inline constexpr ptrdiff_t kSpareThreads = 8;

// Seconds that all threads of a process have run.
double CpuSeconds(pid_t pid);

}  // namespace npud::testing
