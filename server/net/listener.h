// Opens a listening socket, on a Unix path or a TCP port, and accepts its connections.
#pragma once

#include <optional>
#include <string>

#include "proto/base/posix.h"
#include "server/auth/access.h"

namespace npud {

// Returns a socket's address as a setting would spell it. Throws Error if it has no such spelling.
std::string BoundAddress(int socket);

class Listener {
 public:
  struct Accepted {
    Descriptor socket;
    Peer peer;
    uint32_t pid = 0;
  };

  // Listens on `address`, or throws Error. A Unix socket is open to this user and to `group`. It
  // replaces a socket that a dead daemon left behind, but never that of a live daemon.
  Listener(std::string address, std::optional<uint32_t> group);
  // Takes a socket that listens already, and leaves its file as it is.
  explicit Listener(Descriptor inherited);
  ~Listener();

  // Returns the next connection, or nothing if none is waiting. This never blocks.
  std::optional<Accepted> Accept() const;

  // Returns the address, with the actual port if the system chose it.
  const std::string& address() const { return bound_; }
  int descriptor() const { return socket_.get(); }

 private:
  void BindPath(const std::string& path, std::optional<uint32_t> group);
  void BindPort();

  const std::string address_;
  const std::optional<std::string> path_;
  std::string bound_ = address_;
  Descriptor lock_;
  Descriptor socket_;
};

}  // namespace npud
