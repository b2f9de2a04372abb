#include "server/daemon.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>

#include "proto/core/files.h"
#include "proto/frame.h"
#include "runtime/client.h"
#include "runtime/machine.h"
#include "runtime/onnx/cpu_device.h"
#include "server/command.h"
#include "server/grpc_door.h"
#include "server/listener.h"
#include "server/local_door.h"

namespace npud {
namespace {

namespace asio = boost::asio;
namespace fs = std::filesystem;
using boost::system::error_code;
using Socket = asio::posix::stream_descriptor;

// They also back and free blocks, so one client's large block must not occupy them all.
constexpr int kSocketThreads = 4;
constexpr Duration kHandleExpiry = std::chrono::minutes(5);

std::vector<std::unique_ptr<Device>> OpenDevices(const Config& config) {
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const onnx::Loader loader{prefix / "libexec/npud/npud-loader",
                            config.onnxruntime.empty()
                                ? prefix / "lib/npud/engine/libonnxruntime.so.1"
                                : config.onnxruntime};
  std::vector<std::unique_ptr<Device>> devices;
  for (const DeviceSpec& spec : config.devices) {
    const uint32_t cores = spec.cores != 0 ? spec.cores : UsableCores();
    devices.push_back(
        onnx::OpenCpuDevice(cores, loader, fs::absolute(config.state_dir) / "model-cache"));
  }
  return devices;
}

// Every block and every client takes descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Daemon {
 public:
  explicit Daemon(const Config& config)
      : config_(config), runtime_(OpenDevices(config), config.pool_size, config.queue_depth) {
    for (const std::string& address : config.listen) {
      Accept(entrances_.emplace_back(io_, address, config.socket_group));
    }
  }

  ~Daemon() {
    entrances_.clear();
    for (const auto& client : runtime_.clients()) client->Close();
  }

  int Run() {
    if (!config_.command.empty()) {
      command_.emplace(config_.command, config_.listen.front());
      if (const std::optional<int> status = command_->Status()) return *status;
    }
    // Only now, so that the command inherits neither.
    RaiseDescriptorLimit();
    std::signal(SIGPIPE, SIG_IGN);

    for (const Entrance& entrance : entrances_)
      spdlog::info("listening on {}", entrance.listener.address());
    if (!MayRaiseThreads())
      spdlog::info("preemption is partial; `npuctl status` says how to get it in full");
    AwaitSignal();
    ExpireHandles();
    {
      std::vector<std::jthread> threads(kSocketThreads - 1);
      for (std::jthread& thread : threads) thread = std::jthread([this] { io_.run(); });
      io_.run();
    }
    return status_;
  }

 private:
  struct Entrance {
    Entrance(asio::io_context& io, const std::string& address, std::optional<uint32_t> group)
        : listener(address, group), socket(io, listener.descriptor()), pause(io) {}
    ~Entrance() { socket.release(); }

    Listener listener;
    Socket socket;
    asio::steady_timer pause;
  };

  void Accept(Entrance& entrance) {
    const auto again = [this, &entrance](error_code) { Accept(entrance); };
    try {
      while (auto accepted = entrance.listener.Accept())
        Route(std::move(*accepted), entrance.listener.local());
      entrance.socket.async_wait(Socket::wait_read, again);
    } catch (const std::exception& exception) {
      spdlog::warn("{}", exception.what());
      entrance.pause.expires_after(std::chrono::milliseconds(200));
      entrance.pause.async_wait(again);
    }
  }

  // A connection's first byte tells our own protocol from HTTP/2.
  void Route(Listener::Accepted accepted, bool local) {
    const auto socket = std::make_shared<Socket>(io_, accepted.socket.release());
    socket->async_wait(Socket::wait_read, [this, socket, local, peer = accepted.peer,
                                           pid = accepted.pid](error_code) {
      try {
        Descriptor connection(socket->release());
        char first = 0;
        if (recv(connection.get(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1) return;
        if (local && first == kFrameMagic.front()) {
          local_.Adopt(std::move(connection), Identify(peer, config_.rules), pid);
        } else {
          grpc_.Adopt(std::move(connection), peer, Identify(peer, config_.rules));
        }
      } catch (const std::exception& exception) {
        spdlog::warn("cannot serve a connection: {}", exception.what());
      }
    });
  }

  void AwaitSignal() {
    signals_.async_wait([this](error_code, int number) {
      std::optional<int> status;
      if (command_) {
        if (number != SIGCHLD) command_->Signal(number);
        status = command_->Status();
      } else if (number != SIGCHLD) {
        spdlog::info("stopping on signal {}", number);
        status = 0;
      }
      if (!status) return AwaitSignal();
      status_ = *status;
      io_.stop();
    });
  }

  void ExpireHandles() {
    expiry_.expires_after(kHandleExpiry);
    expiry_.async_wait([this](error_code) {
      grpc_.ReleaseUnused();
      ExpireHandles();
    });
  }

  const Config& config_;
  Runtime runtime_;
  asio::io_context io_;
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGCHLD};
  asio::steady_timer expiry_{io_};
  LocalDoor local_{runtime_, io_};
  GrpcDoor grpc_{runtime_};
  std::list<Entrance> entrances_;
  std::optional<Command> command_;
  int status_ = 0;
};

}  // namespace

int Serve(Config config) {
  std::optional<PrivateFolder> folder;
  if (config.listen.empty())
    config.listen.push_back("unix:" + (folder.emplace().path() / "npud.sock").native());
  return Daemon(config).Run();
}

}  // namespace npud
