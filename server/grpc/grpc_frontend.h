// The front door for gRPC clients.
#pragma once

#include "server/services.h"

namespace npud {

class StallWatch;

// gRPC tells a handler nothing of a Unix socket's credentials, or of the listener. So each distinct
// peer gets a gRPC server of its own, which knows that much. Thread-safe.
class GrpcFrontend {
 public:
  explicit GrpcFrontend(Services& services);
  // Cancels all calls, and waits for them.
  ~GrpcFrontend();

  // Serves HTTP/2 on a connected socket: a network one, with the configured TLS and credentials.
  void Adopt(Descriptor socket, const Peer& peer);

 private:
  class Server;

  Services& services_;
  const std::unique_ptr<StallWatch> stalls_;

  Mutex mutex_;
  std::map<Peer, std::unique_ptr<Server>> servers_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
