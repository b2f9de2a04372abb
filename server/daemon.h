// Puts the runtime, the front ends and the listeners together.
#pragma once

#include <functional>

#include "server/config/config.h"

namespace npud {

// Serves until it has drained after SIGTERM or SIGINT, or until the configured command ends.
// Returns the exit status. Throws if it cannot start. SIGHUP calls `reread`, which may throw.
int Serve(Config config, const std::vector<InheritedSocket>& inherited,
          std::function<Config()> reread);

}  // namespace npud
