// Bounds the open connections, so that nobody can use up the daemon's descriptors with connections
// that never become clients.
#pragma once

#include <map>

#include "proto/base/mutex.h"
#include "runtime/limits.h"
#include "server/net/listener.h"

namespace npud {

// Allows twice as many connections as there may be clients, so that a real client is refused by the
// Runtime first, and is told why. This class is thread-safe.
class ConnectionLimiter {
 public:
  explicit ConnectionLimiter(const Limits& limits) : limits_(limits) {}

  // Returns whether there is room. If so, the connection counts until anyone closes its descriptor.
  bool Admit(const Listener::Accepted& accepted);

 private:
  struct Connection {
    uint64_t inode;
    uint32_t uid;  // All network peers count as one user.
    uint32_t pid;
  };

  bool HasRoom(const Connection& next) const NPUD_REQUIRES(mutex_);

  const Limits limits_;

  Mutex mutex_;
  std::map<int, Connection> open_ NPUD_GUARDED_BY(mutex_);  // Some may have closed since.
  Time warned_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace npud
