// Describes a model's tensors in xmedia_cl's structs.
#pragma once

#include "proto/tensor/tensor.h"
#include "xmedia_cl_common.h"

namespace npud::xmedia {

// Throws for a size, a type or a rank that the vendor's structs cannot hold.
void CheckModel(const ModelInfo& model);

// Describes a tensor of a model that passed CheckModel(). The result's name points into `info`.
xmedia_cl_tensor Describe(const TensorInfo& info, uint32_t id);

// Returns the largest batch that the model takes.
uint32_t MaxBatch(const ModelInfo& model);

}  // namespace npud::xmedia
