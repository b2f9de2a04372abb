// A listening socket.
#pragma once

#include <optional>
#include <string>

#include "proto/base/posix.h"
#include "server/auth/access.h"

namespace npud {

// As a setting would name it. Throws for a socket that none can name.
std::string BoundAddress(int socket);

class Listener {
 public:
  struct Accepted {
    Descriptor socket;
    Peer peer;
    uint32_t pid = 0;
  };

  // A Unix socket is open to this user and to `group`. One that a dead daemon left is replaced,
  // and a live one never. Throws Error.
  Listener(std::string address, std::optional<uint32_t> group);
  // Takes a socket that listens already, and leaves its file as it is.
  explicit Listener(Descriptor inherited);
  ~Listener();

  // Never blocks: nothing if no connection waits.
  std::optional<Accepted> Accept() const;

  // With the port that it got, if that was left to the system.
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
