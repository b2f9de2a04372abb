// Reading and adjusting a client's ONNX model before the engine sees it.
#pragma once

#include <span>
#include <vector>

#include "runtime/onnx/onnx.pb.h"

namespace npud::onnx {

// Throws unless the bytes are an ONNX model that names no file anywhere.
Model ParseModel(std::span<const std::byte> bytes);

// Older exports list their weights among the inputs, which keeps the engine from folding them.
void DropWeightsFromInputs(Model& model);

// Spells out the zero points that quantised operators leave out. In the mode that keeps their
// products exact, the engine (1.24) crashes or fails where one is missing.
void StateZeroPoints(Model& model);

// When the engine (1.24) saves a model, it lists a subgraph's weights twice, and cannot open that.
void DropRepeatedWeights(Model& model);

// For each output, whether the model gives its first dimension the name of an input's.
std::vector<bool> OutputsNamedAfterBatch(const Model& model);

// Sets each input's free first dimension to 1, and forgets the free shapes that the model declares
// further on, so that the engine works them out.
void FixBatchToOne(Model& model);

}  // namespace npud::onnx
