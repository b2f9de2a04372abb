// The front door for our own client libraries: local.proto on a Unix socket, and job rings.
#pragma once

#include <memory>

#include "runtime/runtime.h"

namespace boost::asio {
class io_context;
}

namespace npud {

// Destroy it once `io` has stopped and the clients are closed, but before `io` is destroyed.
class LocalDoor {
 public:
  LocalDoor(Runtime& runtime, boost::asio::io_context& io);
  ~LocalDoor();

  // Serves a connected socket on the threads of `io`. Its client lives until it closes.
  void Adopt(Descriptor socket, std::shared_ptr<const Identity> identity, uint32_t pid);

 private:
  struct Shared;
  class Connection;

  const std::unique_ptr<Shared> shared_;
};

}  // namespace npud
