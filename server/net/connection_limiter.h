// Bounds the open connections, so that nobody takes all the daemon's descriptors with ones that
// never become clients. It allows twice as many as there may be clients, so a caller that does
// speak is refused by the Runtime first, and hears why.
#pragma once

#include <map>

#include "proto/base/mutex.h"
#include "runtime/limits.h"
#include "server/net/listener.h"

namespace npud {

// Thread-safe.
class ConnectionLimiter {
 public:
  explicit ConnectionLimiter(const Limits& limits) : limits_(limits) {}

  // If so, it counts until its descriptor is closed, by whomever.
  bool Admit(const Listener::Accepted& accepted);

 private:
  struct Connection {
    uint64_t inode;
    uint32_t uid;  // the network is one user
    uint32_t pid;
  };

  bool HasRoom(const Connection& next) const NPUD_REQUIRES(mutex_);

  const Limits limits_;

  Mutex mutex_;
  std::map<int, Connection> open_ NPUD_GUARDED_BY(mutex_);  // some may have closed
  Time warned_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace npud
