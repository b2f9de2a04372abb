// What the daemon shows of itself. Only an identity that monitors sees whose the others' jobs and
// models are.
#pragma once

#include "npud/v1/session.pb.h"
#include "server/services.h"

namespace npud {

inline bool MaySee(const Identity& asker, const std::string& identity) {
  return asker.rights().monitors || asker.name == identity;
}

v1::session::Status GetStatus(Services& services, const Identity& asker);

// In Prometheus's text format.
std::string MetricsOf(const v1::session::Status& status);

// The last seconds of scheduling, in Chrome's trace event format. It takes some milliseconds.
std::string GetTrace(Runtime& runtime, const Identity& asker);

}  // namespace npud
