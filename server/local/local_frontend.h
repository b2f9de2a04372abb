// The front door for our own client libraries on this machine: a Unix socket, and job rings.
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

  // Serves a connected socket on the threads of `io`, which must be destroyed before this door. Its
  // client lives until it closes.
  void Adopt(boost::asio::io_context& io, Descriptor socket, const Peer& peer, uint32_t pid);

 private:
  Services& services_;
  const LoadBoard board_;
};

}  // namespace npud
