// Adjusts a client's ONNX model before the engine sees it.
#pragma once

#include "proto/model_format/onnx_model.h"

namespace npud::onnx {

// Gives each node a printable name of its own, which starts with its type.
void NameNodes(Model& model);

// Returns whether two runs on the same inputs may differ by design, and true if in doubt.
bool DrawsAtRandom(const Model& model);

// Gives a fresh seed to each node that draws at random and has none. Returns whether there was one.
bool AddSeeds(Model& model);

// Sets each input's free first dimension to 1, and forgets the free shapes that the model declares
// further on, so that the engine works them out.
void FixBatchToOne(Model& model);

}  // namespace npud::onnx
