// A model's tensors, as xmedia_cl describes them.
#pragma once

#include "proto/tensor/tensor.h"
#include "xmedia_cl_common.h"

namespace npud::xmedia {

// Throws for a size, a type or a rank that the vendor's structs cannot hold.
void CheckModel(const ModelInfo& model);

// Of a model that has passed. The name stays `info`'s.
xmedia_cl_tensor Describe(const TensorInfo& info, uint32_t id);

// The largest batch that the model takes.
uint32_t MaxBatch(const ModelInfo& model);

}  // namespace npud::xmedia
