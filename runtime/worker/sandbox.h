// Confines a worker. The policy is all in sandbox.cpp, and needs no privilege.
//
// A worker has one of these roles:
// - A RUNNER reads the files that it is given, makes threads, and talks to the daemon.
// - A TEMPLATE may also fork. Each fork then calls ForbidForking(), and so becomes a runner.
// - A WRITER is a runner that may also write in the folders that it is given.
// - A DRIVER is a writer that may also control devices and use Unix sockets, as drivers do.
#pragma once

#include <string>
#include <vector>

#include "runtime/worker/worker.pb.h"

namespace npud::worker {

// Confines this process, which must have one thread, for good. Returns the names of the layers that
// are in force, which leave out any that the kernel lacks. Throws Error if another one fails.
std::vector<std::string> EnterSandbox(const Confine& policy);

void ForbidForking();

}  // namespace npud::worker
