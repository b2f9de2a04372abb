// The front door for gRPC clients.
#pragma once

#include <map>
#include <memory>

#include "runtime/runtime.h"
#include "server/access.h"

namespace npud {

// gRPC tells a handler nothing of a Unix socket's credentials. So each distinct peer gets a gRPC
// server of its own, which knows whom it serves. Thread-safe.
class GrpcDoor {
 public:
  explicit GrpcDoor(Runtime& runtime);
  // Cancels all calls, and waits for them.
  ~GrpcDoor();

  // Serves HTTP/2 on a connected socket.
  void Adopt(Descriptor socket, const Peer& peer, const std::shared_ptr<const Identity>& identity);

  // Releases what callers without a token have not used since the previous call.
  void ReleaseUnused();

 private:
  class Server;

  Runtime& runtime_;

  Mutex mutex_;
  std::map<Peer, std::unique_ptr<Server>> servers_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
