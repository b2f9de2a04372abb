// Declares the links that carry whole messages between this process and one daemon.
#pragma once

#include <memory>
#include <span>

#include "proto/frame.h"

namespace npud::client {

// One thread may send while another receives. Both calls throw kUnavailable once the daemon has
// gone, or the error with which it refused this client.
class Link {
 public:
  virtual ~Link() = default;

  virtual void Send(std::string bytes, std::vector<int> descriptors) = 0;
  // Returns nothing if no message has come by `end`.
  virtual std::optional<Frame> Receive(Time end) = 0;

  // These two are thread-safe, and never block.
  virtual bool alive() = 0;
  virtual void Shutdown() = 0;
};

// Throws kUnavailable with only the system's reason, so that the caller can add the address.
std::unique_ptr<Link> OpenUnixLink(const std::string& path);

// Lists the entry points of libnpud_remote.so. That library holds all use of gRPC and TLS, so local
// programs load neither.
struct RemoteModule {
  std::unique_ptr<Link> (*open)(const std::string& address);
  std::string (*sha256)(std::span<const std::byte> bytes);
};

// Loads the module on first use. Throws kUnsupported if it is missing, or was loaded before a fork.
const RemoteModule& Remote();

// Closes the inherited socket in a child right after fork(), so that the daemon still notices when
// the parent exits.
void CloseLinksAfterFork();

}  // namespace npud::client
