// Opens and runs a model that Prepare() has saved.
#pragma once

#include "runtime/worker/backend.h"
#include "runtime/worker/onnx/runner.h"

namespace npud::onnx {

std::unique_ptr<Executable> OpenExecutable(const Ort::Env& engine, const worker::ModelFiles& files,
                                           const RunnerFactory& factory);

}  // namespace npud::onnx
