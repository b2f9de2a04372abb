// Passes a model through the engine to get another model. These throw Error or Ort::Exception.
#pragma once

#include "proto/model_format/onnx.pb.h"
#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

// Checks the model, inlines its functions, infers its types and shapes, and optimises it up to
// `level`, which is at most ORT_ENABLE_BASIC. It keeps its own types, even those for which the CPU
// has no kernels.
Model Resolve(const Ort::Env& engine, const Model& model, GraphOptimizationLevel level,
              const std::filesystem::path& scratch_folder);

// Saves what Resolve() gives for ORT_ENABLE_BASIC, with the large weights in a file of their own.
void SavePortable(const Ort::Env& engine, const Model& model, const std::filesystem::path& graph,
                  const std::filesystem::path& weights);

// Fuses the model's operators for the CPU, but leaves its tensors' layouts.
Model Fuse(const Ort::Env& engine, const Model& model, const std::filesystem::path& scratch_folder);

}  // namespace npud::onnx
