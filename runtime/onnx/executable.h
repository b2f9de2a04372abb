// A model that the loader has prepared, on this machine's cores.
#pragma once

#include "runtime/device.h"
#include "runtime/model_cache.h"
#include "runtime/onnx/engine.h"

namespace npud::onnx {

// Does a chore later, on a thread of the process's own rank.
using Background = std::function<void(std::function<void()> chore)>;

// Throws the error that the loader reported in `folder`, if any.
void CheckReport(const std::filesystem::path& folder);

std::unique_ptr<Executable> OpenExecutable(const Ort::Env& engine, ModelCache::Entry files,
                                           uint32_t cores, Background background);

}  // namespace npud::onnx
