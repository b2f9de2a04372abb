#include "client/core/transport/link.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "proto/address.h"
#include "proto/base/error.h"

namespace npud::client {
namespace {

std::atomic<int> latest_socket = -1;
std::atomic<const RemoteModule*> module = nullptr;
bool module_is_parents = false;

class UnixLink : public Link {
 public:
  explicit UnixLink(const std::string& path) : socket_(ConnectTo(path, std::chrono::seconds(5))) {
    if (!socket_) throw Error(Code::kUnavailable, std::generic_category().message(errno));
    latest_socket = socket_.get();
  }

  ~UnixLink() override {
    int mine = socket_.get();
    latest_socket.compare_exchange_strong(mine, -1);
  }

  void Send(std::string bytes, std::vector<int> descriptors) override {
    FrameWriter frame(bytes, std::move(descriptors));
    while (!frame.Write(socket_.get())) continue;
  }

  std::optional<Frame> Receive(Time end) override {
    if (end != kNever) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
      pollfd state{socket_.get(), POLLIN, 0};
      if (poll(&state, 1, static_cast<int>(std::max<int64_t>(left, 0))) != 1) return {};
    }
    return reader_.Read(socket_.get());
  }

  bool alive() override {
    pollfd state{socket_.get(), POLLRDHUP, 0};
    return poll(&state, 1, 0) <= 0;
  }

  void Shutdown() override { shutdown(socket_.get(), SHUT_RDWR); }

 private:
  const Descriptor socket_;
  FrameReader reader_{INT32_MAX};
};

}  // namespace

std::unique_ptr<Link> OpenUnixLink(const std::string& path) {
  return std::make_unique<UnixLink>(path);
}

const RemoteModule& Remote() {
  if (module_is_parents) {
    throw Error(Code::kUnsupported,
                "gRPC does not work in a child that was forked after its parent had "
                "connected over the network; fork before the first call, or exec");
  }
  if (module == nullptr) {
    void* library = dlopen("libnpud_remote.so." NPUD_VERSION, RTLD_NOW | RTLD_LOCAL);
    const void* found = library != nullptr ? dlsym(library, "npud_remote_module") : nullptr;
    if (found == nullptr)
      throw Error(Code::kUnsupported, "a HOST:PORT address needs npud's remote transport: {}",
                  dlerror());
    module = static_cast<const RemoteModule*>(found);
  }
  return *module;
}

void CloseLinksAfterFork() {
  const Descriptor inherited(latest_socket.exchange(-1));
  module_is_parents = module != nullptr;
}

}  // namespace npud::client
