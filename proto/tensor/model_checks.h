// Both the client libraries and the daemon make these checks of a model. A failure throws Error.
#pragma once

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"

namespace npud {

void CheckModelSize(int64_t bytes);

// Checks that npud can carry the model's inputs and outputs at all.
void CheckInputsAndOutputs(const ModelInfo& model);

// Checks that a tensor has the fixed size that the vendor APIs need. `kind` is "input" or "output".
void CheckFixed(const TensorInfo& info, std::string_view kind, bool below_4_gib);

}  // namespace npud
