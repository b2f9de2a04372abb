// Spreads a job's own work over the cores that it holds.
#pragma once

#include <functional>

#include "runtime/devices/device.h"

namespace npud {

// Calls `part` for each number below `count`, on this thread and up to `lease.cores - 1` helper
// threads of the lease's priority. Blocks until all calls have returned. Rethrows the first
// exception from a call, or throws kCancelled if the lease is abandoned.
void ParallelFor(const Lease& lease, uint32_t count, const std::function<void(uint32_t)>& part);

}  // namespace npud
