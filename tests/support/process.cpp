#include "tests/support/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <fstream>
#include <print>
#include <thread>

#include "proto/address.h"
#include "tests/support/raw_client.h"

namespace npud::testing {

namespace fs = std::filesystem;

Child::Child(const std::function<void()>& body) {
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw SystemError("fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body();
  } catch (const std::exception& exception) {
    std::println(stderr, "child: {}", exception.what());
    _exit(1);
  }
  std::fflush(nullptr);
  _exit(0);
}

Child::Child(const Words& command)
    : Child([&] {
        std::vector<char*> words(command.size() + 1);
        for (size_t i = 0; i < command.size(); ++i)
          words[i] = const_cast<char*>(command[i].c_str());
        execvp(words[0], words.data());
        throw SystemError("run " + command[0]);
      }) {}

Child::~Child() {
  if (pid_ == 0) return;
  Signal(SIGKILL);
  Wait();
}

void Child::Signal(int number) const { kill(pid_, number); }

int Child::Wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void MustSucceed(Child child) {
  if (child.Wait() != 0) throw std::runtime_error("a child process failed");
}

bool OverNetwork() { return std::getenv("NPUD_TEST_REMOTE") != nullptr; }

Daemon::Daemon(std::string config, Words wrapper)
    : config_(std::move(config)), command_(std::move(wrapper)) {
  if (!config_.contains("listen"))
    config_.insert(0, "listen = ['unix:FOLDER/npud.sock', 'NETWORK']\n");
  command_.insert(command_.end(), {BuiltFile("bin/npud"), "--config", folder() / "npud.toml",
                                   "--state-dir", folder(), "--log-level", "warning"});
  Start();
}

void Daemon::Start() {
  std::string text = config_;
  for (const auto& [word, value] :
       {std::pair<std::string, std::string>{"FOLDER", folder()}, {"NETWORK", network_address_}}) {
    for (size_t at = 0; (at = text.find(word)) != std::string::npos;)
      text.replace(at, word.size(), value);
  }
  WriteFile(folder() / "npud.toml", text);
  process_.emplace(command_);
  if (!Eventually(
          [this] { return bool(ConnectTo(folder() / "npud.sock", std::chrono::seconds(1))); })) {
    throw std::runtime_error("the daemon did not start");
  }
  network_address_ = *Status().listeners().rbegin();
  setenv("NPUD_ADDRESS", (OverNetwork() ? network_address_ : address()).c_str(), 1);
}

int Daemon::Stop(int signal) {
  process_->Signal(signal);
  return process_->Wait();
}

void Daemon::Restart(int signal) {
  Stop(signal);
  Start();
}

void Daemon::Pause() const {
  process_->Signal(SIGSTOP);
  waitpid(pid(), nullptr, WUNTRACED);
}

void Daemon::Resume() const { process_->Signal(SIGCONT); }

v1::session::Status Daemon::Status() const {
  RawClient client(address());
  client.Greet(/*observer=*/true);
  v1::session::Request request;
  request.mutable_get_status();
  return client.Call(request).status();
}

std::vector<pid_t> Daemon::Workers(std::string_view role) const {
  std::vector<pid_t> pids;
  for (const v1::session::Status status = Status(); const auto& worker : status.workers()) {
    if (role.empty() || worker.role() == role) pids.push_back(static_cast<pid_t>(worker.pid()));
  }
  return pids;
}

double Daemon::MemoryInMib() const {
  double sum = PssInMib(pid());
  for (const pid_t worker : Workers()) sum += PssInMib(worker);
  return sum;
}

std::string Daemon::address(const std::string& socket) const {
  return "unix:" + (folder() / socket).native();
}

bool Eventually(const std::function<bool()>& condition) {
  for (const Time end = Clock::now() + std::chrono::seconds(30); !condition();) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

fs::path BuiltFile(const std::string& name) {
  return fs::canonical("/proc/self/exe").parent_path().parent_path() / name;
}

fs::path ModelPath(const std::string& name) {
  return BuiltFile(name == "resnet50" ? "../models" : "tests/models") / (name + ".onnx");
}

std::string ModelBytes(const std::string& name) { return ReadFile(ModelPath(name)); }

Footprint::Footprint(pid_t pid) {
  const fs::path process = "/proc/" + std::to_string(pid);
  descriptors = std::distance(fs::directory_iterator(process / "fd"), {});
  threads = std::distance(fs::directory_iterator(process / "task"), {});
  std::ifstream maps(process / "maps");
  for (std::string line; std::getline(maps, line);)
    mappings += line.contains("memfd:npud-") ? 1 : 0;
  std::ifstream status(process / "status");
  for (std::string word; status >> word && word != "RssAnon:";) continue;
  status >> heap_mib;
  heap_mib /= 1024;
}

bool Footprint::Within(const Footprint& before, ptrdiff_t spare_threads) const {
  return descriptors <= before.descriptors && mappings <= before.mappings &&
         threads <= before.threads + spare_threads;
}

double PssInMib(pid_t pid) {
  std::ifstream file(std::format("/proc/{}/smaps_rollup", pid));
  double kib = 0;
  for (std::string word; file >> word && word != "Pss:";) continue;
  if (!(file >> kib)) throw std::runtime_error("a process has died");
  return kib / 1024;
}

double CpuSeconds(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("cannot read a process's time");
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace npud::testing
