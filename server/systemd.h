// Speaks systemd's protocols for socket activation, state notification and the watchdog.
#pragma once

#include <string>
#include <vector>

#include "proto/base/time.h"

namespace npud {

// Says which setting a listening socket belongs to: listen, http or health.
enum class Purpose { kClients, kHttp, kHealth };

struct InheritedSocket {
  int descriptor = -1;
  std::string address;
  Purpose purpose = Purpose::kClients;  // The names "http" and "health" choose the others.
};

// Returns the sockets of socket activation. Call it only once. Throws Error if one of them is not a
// listening stream socket, or has an address that does not suit its purpose.
std::vector<InheritedSocket> InheritSockets();

// Reports a state, such as "READY=1". Does nothing if no supervisor is listening.
void NotifySystemd(const char* state);
// Returns how often to report "WATCHDOG=1", or Duration::max() if the supervisor has no watchdog.
Duration WatchdogInterval();

}  // namespace npud
