#include "proto/address.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "proto/base/error.h"

namespace npud {

std::optional<std::string> UserAddress() {
  const char* variable = std::getenv("XDG_RUNTIME_DIR");
  const std::string folder =
      variable != nullptr && *variable != '\0' ? variable : Format("/run/user/{}", geteuid());
  if (access(folder.c_str(), W_OK) != 0) return {};
  return Format("unix:{}/npud/npud.sock", folder);
}

std::optional<std::string> SocketPath(std::string_view address) {
  constexpr std::string_view kScheme = "unix:";
  if (!address.starts_with(kScheme)) return {};
  const std::string_view path = address.substr(kScheme.size());
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.empty() || path.size() > kLongest) {
    throw Error(Code::kInvalidArgument, "the path in {} must have 1 to {} bytes", address,
                kLongest);
  }
  return std::string(path);
}

HostAndPort SplitAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const std::string_view digits = address.substr(colon + 1);
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (colon == std::string::npos || error != std::errc() || end != digits.end() ||
      host.contains('/')) {
    throw Error(Code::kInvalidArgument, "\"{}\" is not an address: write unix:PATH or HOST:PORT",
                Printable(address));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host), port};
}

bool IsLoopback(const std::string& host) {
  in_addr four{};
  in6_addr six{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> 24U == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return host == "localhost";
}

Descriptor ConnectTo(const std::string& path, std::chrono::seconds timeout) {
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
  const timeval limit{static_cast<time_t>(timeout.count()), 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (TEMP_FAILURE_RETRY(connect(connection.get(), generic, sizeof address)) != 0) return {};
  return connection;
}

}  // namespace npud
