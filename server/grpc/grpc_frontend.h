// Declares the front end for gRPC clients.
#pragma once

#include "server/services.h"

namespace npud {

class StallWatch;

// Serves gRPC on connections that the daemon has accepted. gRPC tells a handler neither the
// listener nor a Unix socket's credentials, so each distinct peer gets a gRPC server of its own,
// which knows both. This class is thread-safe.
class GrpcFrontend {
 public:
  explicit GrpcFrontend(Services& services);
  // Cancels all calls, and waits for them.
  ~GrpcFrontend();

  // Serves HTTP/2 on a connected socket. Network peers get the configured TLS and authentication.
  void Adopt(Descriptor socket, const Peer& peer);

 private:
  class Server;

  Services& services_;
  const std::unique_ptr<StallWatch> stalls_;

  Mutex mutex_;
  std::map<Peer, std::unique_ptr<Server>> servers_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
