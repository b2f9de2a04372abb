// Where daemons listen.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/base/posix.h"

namespace npud {

inline constexpr std::string_view kServiceAddress = "unix:/run/npud/npud.sock";

// In this user's runtime folder; nothing if there is none.
std::optional<std::string> UserAddress();

// The path in "unix:PATH"; nothing for any other address. Throws if no socket can have that path.
std::optional<std::string> SocketPath(std::string_view address);

struct HostAndPort {
  std::string host;  // without brackets
  uint16_t port = 0;
};

// Throws unless the address is HOST:PORT.
HostAndPort SplitAddress(std::string_view address);
// Whether a name or a number, as written, can only mean this machine.
bool IsLoopback(const std::string& host);

// Connects a blocking socket whose reads and writes give up after `timeout`. On failure the
// result is empty, and `errno` says why.
Descriptor ConnectTo(const std::string& path, std::chrono::seconds timeout);

}  // namespace npud
