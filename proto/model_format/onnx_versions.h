// Checks a model against the versions of ONNX that npud's engine reads.
#pragma once

#include <string>
#include <string_view>

#include "proto/model_format/onnx.pb.h"

namespace npud::onnx {

// Throws if the model's IR version or one of its opsets is too new for the engine that comes with
// npud. The daemon does not use this check, because it may have been given another engine.
void RefuseNewerVersions(const Model& model);

// Returns the message that refuses too new a model. `what` is "IR version", or names an opset.
std::string TooNewText(std::string_view what, std::string_view version, std::string_view limit,
                       std::string_view engine_version);

}  // namespace npud::onnx
