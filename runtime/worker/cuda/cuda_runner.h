// Runs one model on a GPU.
//
// Each priority has an instance of the engine that takes any shapes, one job at a time. When input
// shapes recur, their run is recorded in the background as a CUDA graph with memory of its own.
// Jobs that run at the same time each get a recording, and replay it without entering the engine.
// All the instances share the weights.
#pragma once

#include "runtime/worker/cuda/memory.h"
#include "runtime/worker/onnx/runner.h"

namespace npud::cuda {

std::shared_ptr<onnx::Runner> NewRunner(const Ort::Env& engine, Gpu& gpu, bool tf32,
                                        const onnx::Prepared& model, onnx::Background background);

}  // namespace npud::cuda
