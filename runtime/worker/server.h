// Answers the daemon's requests inside an npud-worker process.
#pragma once

#include "runtime/worker/mailbox.h"

namespace npud::worker {

// Serves the process's first mailbox until the daemon closes it, and then closes the device.
void Serve(Mailbox mailbox);

}  // namespace npud::worker
