#include "server/net/listener.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <filesystem>
#include <format>
#include <sstream>

#include "proto/address.h"
#include "proto/base/error.h"

namespace npud {
namespace {

namespace asio = boost::asio;
namespace fs = std::filesystem;

constexpr int kOn = 1;

template <typename Endpoint>
Descriptor Bind(const Endpoint& endpoint, const std::string& address) {
  const std::string action = "listen on " + address;
  Descriptor bound(
      socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), action);
  setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  if (bind(bound.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) != 0)
    throw SystemError(action);
  return bound;
}

void ReadCredentials(Listener::Accepted& accepted) {
  const int socket = accepted.socket.get();
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    throw SystemError("read a client's credentials");
  }
  size = 0;  // This first call only asks how much room the groups need.
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &credentials, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    throw SystemError("read a client's groups");
  }
  groups.push_back(credentials.gid);
  accepted.pid = static_cast<uint32_t>(credentials.pid);
  accepted.peer.uid = credentials.uid;
  accepted.peer.groups = {groups.begin(), groups.end()};
}

}  // namespace

std::string BoundAddress(int socket) {
  asio::local::stream_protocol::endpoint local;
  auto size = static_cast<socklen_t>(local.capacity());
  getsockname(socket, local.data(), &size);
  if (local.data()->sa_family == AF_UNIX) {
    local.resize(size);
    // The abstract namespace is refused, because any user may connect to a socket there.
    if (local.path().starts_with('/')) return "unix:" + local.path();
    throw Error(Code::kInvalidArgument, "an inherited Unix socket must have an absolute path");
  }
  asio::ip::tcp::endpoint network;
  size = static_cast<socklen_t>(network.capacity());
  getsockname(socket, network.data(), &size);
  return (std::ostringstream() << network).str();
}

Listener::Listener(Descriptor inherited)
    : address_(BoundAddress(inherited.get())),
      path_(SocketPath(address_)),
      socket_(std::move(inherited)) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
}

Listener::Listener(std::string address, std::optional<uint32_t> group)
    : address_(std::move(address)), path_(SocketPath(address_)) {
  if (path_) {
    BindPath(*path_, group);
  } else {
    BindPort();
  }
  // Nobody can connect before this, so the socket is never open to more users than it should be.
  if (listen(socket_.get(), SOMAXCONN) != 0) throw SystemError("listen on " + address_);
}

Listener::~Listener() {
  if (lock_) unlink(path_->c_str());
}

std::optional<Listener::Accepted> Listener::Accept() const {
  Descriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) return {};
  if (!socket) throw SystemError("accept a connection");
  Accepted accepted{std::move(socket), {.listener = address_}};
  if (path_) {
    ReadCredentials(accepted);
  } else {
    setsockopt(accepted.socket.get(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  }
  return accepted;
}

void Listener::BindPath(const std::string& path, std::optional<uint32_t> group) {
  const std::string action = "listen on " + address_;
  std::error_code reported_below;
  fs::create_directories(fs::path(path).parent_path(), reported_below);
  lock_ = {open((path + ".lock").c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
           action};
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 || ConnectTo(path, std::chrono::seconds(1))) {
    throw Error(Code::kUnavailable,
                "another daemon is listening on {}; stop it, or choose another --listen", address_);
  }
  if (fs::is_socket(fs::symlink_status(path))) fs::remove(path);
  socket_ = Bind(asio::local::stream_protocol::endpoint(path), address_);
  if ((group && lchown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) ||
      chmod(path.c_str(), group ? 0660 : 0600) != 0) {
    throw SystemError("set who may use " + address_);
  }
}

void Listener::BindPort() {
  const auto [host, port] = SplitAddress(address_);
  boost::system::error_code no_number;
  const std::string number = host.empty() ? "0.0.0.0" : host;
  asio::ip::tcp::endpoint endpoint(
      asio::ip::make_address(host == "localhost" ? "127.0.0.1" : number, no_number), port);
  if (no_number) {
    throw Error(Code::kInvalidArgument,
                "cannot listen on {}: write localhost or an IP address, such as 0.0.0.0 for all",
                Printable(address_));
  }
  socket_ = Bind(endpoint, address_);
  auto size = static_cast<socklen_t>(endpoint.size());
  getsockname(socket_.get(), endpoint.data(), &size);
  bound_ = std::format("{}{}", address_.substr(0, address_.rfind(':') + 1), endpoint.port());
}

}  // namespace npud
