// Runs several jobs of one model as a single batch.
#pragma once

#include "runtime/devices/device.h"

namespace npud {

// Runs `jobs` as one batch. Each lists its inputs, optionally followed by its output buffers, and
// all its tensors hold the same number of items. Returns each job's outputs, or an empty list for a
// job that gave buffers.
std::vector<std::vector<Tensor>> RunBatched(Executable& executable,
                                            std::span<const std::span<const TensorView>> jobs,
                                            const Lease& lease);

// Runs random items both alone and merged. Throws kModelUnusable unless the results agree.
void CheckMerging(Executable& executable);

}  // namespace npud
