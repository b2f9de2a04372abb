// Declares the front end for client libraries on this machine, which use a Unix socket and a ring.
#pragma once

#include "server/local/job_ring.h"
#include "server/services.h"

namespace boost::asio {
class io_context;
}

namespace npud {

class LocalFrontend {
 public:
  explicit LocalFrontend(Services& services)
      : services_(services), board_(services.runtime.scheduler()) {}

  // Serves a connected socket on the threads of `io`, which must be destroyed before this object.
  // The connection's client lives until the socket closes.
  void Adopt(boost::asio::io_context& io, Descriptor socket, const Peer& peer, uint32_t pid);

 private:
  Services& services_;
  const LoadBoard board_;
};

}  // namespace npud
