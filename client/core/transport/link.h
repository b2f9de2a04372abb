// A way to one daemon, for whole messages.
#pragma once

#include <memory>
#include <span>

#include "proto/frame.h"

namespace npud::client {

// One thread may send while another receives. Both throw kUnavailable once the daemon has gone,
// or the error with which it turned us away.
class Link {
 public:
  virtual ~Link() = default;

  virtual void Send(std::string bytes, std::vector<int> descriptors) = 0;
  // Nothing if no message has come by `end`.
  virtual std::optional<Frame> Receive(Time end) = 0;

  // These two are thread-safe, and never block.
  virtual bool alive() = 0;
  virtual void Shutdown() = 0;
};

// Throws kUnavailable with the bare cause.
std::unique_ptr<Link> OpenUnixLink(const std::string& path);

// What libnpud_remote.so offers. It holds all use of gRPC and TLS, so local programs load neither.
struct RemoteModule {
  std::unique_ptr<Link> (*open)(const std::string& address);
  std::string (*sha256)(std::span<const std::byte> bytes);
};

// Loads it the first time.
const RemoteModule& Remote();

// For a child right after fork(), so that the daemon still sees the parent go.
void LeaveLinksToParent();

}  // namespace npud::client
