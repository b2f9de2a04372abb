// Turns a client's model into the files that a device opens.
#pragma once

#include <filesystem>

#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

inline constexpr const char* kGraphFile = "graph.onnx";  // It holds the optimised graph.
inline constexpr const char* kWeightsFile = "weights";   // It is laid out to be mapped.
inline constexpr const char* kReportFile = "report";     // It holds a Report message.

// This is part of the cache's key. Raise it when the output of Prepare() changes.
inline constexpr int kPreparationRevision = 6;

// Reads worker::kSourceFile in `folder`, and writes the files above. A `portable` graph keeps to
// standard operators and the model's own types. Throws Error, and a bad model may crash or hang it.
void Prepare(const Ort::Env& engine, const std::filesystem::path& folder, bool portable);

}  // namespace npud::onnx
