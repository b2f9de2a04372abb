// Parses the addresses at which daemons listen, and connects to them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/base/posix.h"

namespace npud {

inline constexpr std::string_view kServiceAddress = "unix:/run/npud/npud.sock";

// Returns the address in this user's runtime folder, or nothing if that folder is not writable.
std::optional<std::string> UserAddress();

// Returns the path in "unix:PATH", or nothing for any other address. Throws if the path is empty or
// too long for a socket.
std::optional<std::string> SocketPath(std::string_view address);

struct HostAndPort {
  std::string host;  // An IPv6 address has no brackets here.
  uint16_t port = 0;
};

// Throws unless the address is HOST:PORT.
HostAndPort SplitAddress(std::string_view address);
// Returns whether a host name or an IP address, as written, can only mean this machine.
bool IsLoopback(const std::string& host);

// Connects a blocking socket whose reads and writes give up after `timeout`. On failure the
// result is empty, and `errno` says why.
Descriptor ConnectTo(const std::string& path, std::chrono::seconds timeout);

}  // namespace npud
