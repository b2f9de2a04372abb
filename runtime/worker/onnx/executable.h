// Opens and runs a model that the loader has prepared.
#pragma once

#include "runtime/models/model_cache.h"
#include "runtime/onnx/runner.h"

namespace npud::onnx {

// Throws the error that the loader reported in `folder`, if any.
void CheckReport(const std::filesystem::path& folder);

std::unique_ptr<Executable> OpenExecutable(const Ort::Env& engine, ModelCache::Entry files,
                                           const RunnerFactory& factory);

}  // namespace npud::onnx
