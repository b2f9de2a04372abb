// The weights that an ONNX model keeps in files of their own.
#pragma once

#include <filesystem>

#include "proto/model_format/onnx_model.h"

namespace npud::onnx {

// Reads in the weights that lie in files under `folder`, and says whether there were any. Throws
// for a name that leads elsewhere.
bool InlineWeights(Model& model, const std::filesystem::path& folder);

}  // namespace npud::onnx
