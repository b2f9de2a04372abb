// One model on a GPU.
//
// Each priority has an instance of the engine that takes any shapes, a job at a time. When shapes
// recur, their run is recorded as a CUDA graph in the background, with memory of its own, once for
// each job that wants it at the same time. Jobs then replay that, and never enter the engine.
// All the instances share the weights.
#pragma once

#include "runtime/cuda/memory.h"
#include "runtime/onnx/sessions.h"

namespace npud::cuda {

std::shared_ptr<onnx::Runner> NewRunner(const Ort::Env& engine, Gpu& gpu, bool tf32,
                                        const onnx::Prepared& model, onnx::Background background);

}  // namespace npud::cuda
