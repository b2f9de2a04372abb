// Reads the weights that an ONNX model keeps in separate files.
#pragma once

#include <filesystem>

#include "proto/model_format/onnx_model.h"

namespace npud::onnx {

// Copies into `model` the weights that lie in files under `folder`, and returns whether there were
// any. Throws if a file's name is absolute or climbs out of `folder`.
bool InlineWeights(Model& model, const std::filesystem::path& folder);

}  // namespace npud::onnx
