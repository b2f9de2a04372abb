// Reports the daemon's status, metrics and trace. Only an identity with the right to monitor sees
// who owns other identities' jobs, and which models are loaded.
#pragma once

#include "npud/v1/session.pb.h"
#include "server/services.h"

namespace npud {

inline bool MaySee(const Identity& asker, const std::string& identity) {
  return asker.rights().monitors || asker.name == identity;
}

v1::session::Status GetStatus(Services& services, const Identity& asker);

// Returns the status in Prometheus's text format.
std::string MetricsOf(const v1::session::Status& status);

// Returns the last seconds of scheduling in Chrome's trace event format. This takes milliseconds.
std::string GetTrace(Runtime& runtime, const Identity& asker);

}  // namespace npud
