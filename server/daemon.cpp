#include "server/daemon.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include <functional>

#include "proto/address.h"
#include "proto/base/files.h"
#include "runtime/client.h"
#include "runtime/devices/factory.h"
#include "runtime/host/machine.h"
#include "server/command.h"
#include "server/net/listener_manager.h"
#include "server/process_setup.h"
#include "server/reload.h"

namespace npud {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Socket threads also allocate and free blocks, so one large block must not occupy them all.
constexpr int kSocketThreads = 4;
constexpr size_t kBlockingThreads = 16;  // A session uses at most one at a time.
constexpr Duration kHandleExpiry = std::chrono::minutes(5);
constexpr Duration kHealthInterval = std::chrono::milliseconds(500);

// Opens the journal beside the first Unix socket, whose lock keeps other daemons from using it.
AllocationJournal OpenJournal(const Config& config) {
  for (const std::string& address : config.listen) {
    if (const auto path = SocketPath(address)) {
      return AllocationJournal(Descriptor(
          open((*path + ".blocks").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)));
    }
  }
  return {};
}

class Daemon {
 public:
  Daemon(const Config& config, const std::vector<InheritedSocket>& inherited,
         std::function<Config()> reread)
      : config_(config),
        reread_(std::move(reread)),
        credentials_(config.credentials),
        runtime_(OpenDevices(config.devices, config.onnxruntime, config.state_dir, config.limits),
                 config.limits),
        services_{config, runtime_, credentials_, [this](std::move_only_function<void()> call) {
                    asio::post(blocking_pool_, std::move(call));
                  }} {
    signals_.add(SIGHUP);
    if (!config.models.empty()) services_.repository.Reload({});
    listeners_.emplace(io_, services_, local_, inherited);
    runtime_.pool().Inherit(OpenJournal(config));
  }

  ~Daemon() {
    stopping_.request_stop();
    StopAdmitting();
    for (const auto& client : runtime_.clients()) client->Close();
    listeners_->Close();
    runtime_.scheduler().Stop();  // No job may answer through a front end that is being destroyed.
    blocking_pool_.stop();
    blocking_pool_.join();
  }

  int Run() {
    if (!config_.command.empty()) {
      command_.emplace(config_.command, services_.listeners.front());
      if (const std::optional<int> status = command_->Status()) return *status;
    }
    // These two changes come after the command has started, so that it inherits neither.
    RaiseDescriptorLimit();
    std::signal(SIGPIPE, SIG_IGN);

    listeners_->LogAddresses();
    if (!MayRaiseThreads())
      spdlog::info("preemption is partial; `npuctl status` says how to get it in full");
    if (!config_.http.empty() ||
        !std::ranges::all_of(config_.listen, [](auto& a) { return SocketPath(a).has_value(); }))
      KeepFreedMemory();
    AwaitSignal();
    ExpireHandles();
    ReportState("READY=1");
    CheckHealth();
    {
      std::vector<std::jthread> threads(kSocketThreads - 1);
      for (std::jthread& thread : threads) thread = std::jthread([this] { io_.run(); });
      io_.run();
    }
    return status_;
  }

 private:
  void AwaitSignal() {
    signals_.async_wait([this](error_code, int number) {
      if (command_) {
        if (number != SIGCHLD) command_->Signal(number);
        if (const std::optional<int> status = command_->Status()) return Stop(*status);
      } else if (number == SIGHUP) {
        services_.post_blocking([this] { Reload(); });
      } else if (number != SIGCHLD) {
        if (!services_.ready.exchange(false)) return Stop(0);
        spdlog::info("stopping on signal {}", number);
        ReportState("STOPPING=1");
        Drain();
      }
      AwaitSignal();
    });
  }

  // A private daemon reports nothing, since it is part of a command that may itself be a service.
  void ReportState(const char* state) const {
    if (!command_) NotifySystemd(state);
  }

  void Reload() {
    const Lock alone(reloading_);
    ReportState("RELOADING=1");
    npud::Reload(services_, reread_, stopping_.get_token());
    if (services_.ready) ReportState("READY=1");
  }

  // Load balancers get notice first, so that they send nobody to a daemon that would refuse them.
  void Drain() {
    drain_timer_.expires_after(config_.drain_notice);
    drain_timer_.async_wait([this](error_code) {
      StopAdmitting();
      StopOnceIdle(Clock::now() + config_.drain_limit, /*was_idle=*/false);
    });
  }

  void StopAdmitting() {
    runtime_.pool().KeepContents();
    runtime_.scheduler().StopAdmitting();
  }

  // Stops at `end`, or after two idle checks in a row, which gives the last results time to leave.
  void StopOnceIdle(Time end, bool was_idle) {
    bool idle = true;
    for (size_t id = 0; id < runtime_.devices().size(); ++id)
      idle = idle && runtime_.scheduler().load(id).unfinished == 0;
    if ((idle && was_idle) || Clock::now() >= end) return Stop(0);
    drain_timer_.expires_after(std::chrono::milliseconds(50));
    drain_timer_.async_wait([this, end, idle](error_code) { StopOnceIdle(end, idle); });
  }

  void Stop(int status) {
    status_ = status;
    io_.stop();
  }

  // systemd's watchdog is fed only if a socket thread gets here, the scheduler answers, and jobs
  // that are due are being started.
  void CheckHealth() {
    for (const auto& device : runtime_.devices()) device->TrimIdle();
    runtime_.scheduler().Inspect();
    if (!runtime_.scheduler().Stalled() && systemd_interval_ != Duration::max())
      ReportState("WATCHDOG=1");
    health_timer_.expires_after(std::min(kHealthInterval, systemd_interval_));
    health_timer_.async_wait([this](error_code) { CheckHealth(); });
  }

  void ExpireHandles() {
    expiry_timer_.expires_after(kHandleExpiry);
    expiry_timer_.async_wait([this](error_code) {
      services_.callers.ReleaseUnused();
      ExpireHandles();
    });
  }

  const Config& config_;
  const std::function<Config()> reread_;
  const Duration systemd_interval_ = WatchdogInterval();
  Mutex reloading_;
  Credentials credentials_;
  Runtime runtime_;
  Services services_;
  asio::thread_pool blocking_pool_{kBlockingThreads};
  std::stop_source stopping_;
  LocalFrontend local_{services_};
  asio::io_context io_;
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGCHLD};
  asio::steady_timer expiry_timer_{io_};
  asio::steady_timer drain_timer_{io_};
  asio::steady_timer health_timer_{io_};
  std::optional<ListenerManager> listeners_;  // The sockets open once the models have loaded.
  std::optional<Command> command_;
  std::atomic<int> status_ = 0;
};

}  // namespace

int Serve(Config config, const std::vector<InheritedSocket>& inherited,
          std::function<Config()> reread) {
  std::optional<PrivateFolder> folder;
  if (config.listen.empty())
    config.listen.push_back("unix:" + (folder.emplace().path() / "npud.sock").native());
  return Daemon(config, inherited, std::move(reread)).Run();
}

}  // namespace npud
