// What systemd, or whatever speaks its protocols, gives the daemon and hears from it.
#pragma once

#include <string>
#include <vector>

#include "proto/base/time.h"

namespace npud {

// Of a listening socket: the settings listen, http and health.
enum class Purpose { kClients, kHttp, kHealth };

struct InheritedSocket {
  int descriptor = -1;
  std::string address;
  Purpose purpose = Purpose::kClients;  // unless it has the name of another
};

// Those of socket activation. Call it once. Throws Error for one that is no listening stream.
std::vector<InheritedSocket> InheritSockets();

// Such as "READY=1". It does nothing if nobody listens.
void NotifySystemd(const char* state);
// How often the supervisor wants "WATCHDOG=1"; the longest duration if it does not.
Duration WatchdogInterval();

}  // namespace npud
