// Looks inside a prepared model, through engine instances of its own. So nothing here changes how
// anyone else's jobs run.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

class Model;

// Opens `model`, which is a changed copy of the prepared `graph` and shares its weights.
Ort::Session OpenEdited(const Ort::Env& engine, const Model& model,
                        const std::filesystem::path& graph, Ort::SessionOptions& options);

// `graph` is the loader's optimised graph. These throw Error or Ort::Exception.

std::vector<OperatorInfo> ListOperators(const Ort::Env& engine, const std::filesystem::path& graph);

// Opens an instance whose outputs are the given tensors of the graph, in plain row-major order.
Ort::Session OpenWithOutputs(const Ort::Env& engine, const std::filesystem::path& graph,
                             const std::vector<OperatorInfo>& operators,
                             const std::vector<std::string>& tensors);

// Returns the times of the last run in the engine's profile, in the order of `operators`.
std::vector<OperatorTime> ReadProfile(const std::filesystem::path& file,
                                      const std::vector<OperatorInfo>& operators);

}  // namespace npud::onnx
