// Several jobs of one model as one batch.
#pragma once

#include "runtime/devices/device.h"

namespace npud {

// Each job is its inputs and then its outputs, or its inputs alone. All its tensors hold the same
// number of the model's items. Returns, for each job, the outputs that it gave no place for.
std::vector<std::vector<Tensor>> RunAsOne(Executable& executable,
                                          std::span<const std::span<const TensorView>> jobs,
                                          const Lease& lease);

// Runs made-up items alone and merged. Throws kModelUnusable unless the answers agree.
void CheckMerging(Executable& executable);

}  // namespace npud
