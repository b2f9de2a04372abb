// Puts the runtime, the front doors and the listeners together.
#pragma once

#include "server/config.h"

namespace npud {

// Serves until it has drained after SIGTERM or SIGINT, or until the configured command ends.
// Returns the exit status. Throws if it cannot start.
int Serve(Config config);

}  // namespace npud
