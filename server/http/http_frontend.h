// Declares the front end for HTTP/1.1 clients.
#pragma once

#include "server/services.h"

namespace npud {

// Serves HTTP connections on threads of its own. This class is thread-safe.
class HttpFrontend {
 public:
  explicit HttpFrontend(Services& services);
  ~HttpFrontend();

  // Serves a connected network socket, with the configured TLS and credentials.
  void Adopt(Descriptor socket, const Peer& peer);

 private:
  struct Shared;
  class Connection;

  const std::unique_ptr<Shared> shared_;
};

}  // namespace npud
