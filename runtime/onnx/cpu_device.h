// The `cpu` device: ONNX Runtime on this machine's cores.
#pragma once

#include <filesystem>

#include "runtime/device.h"
#include "runtime/onnx/loader.h"

namespace npud::onnx {

// Prepared models are kept under `cache`. Throws if the engine cannot be opened.
std::unique_ptr<Device> OpenCpuDevice(uint32_t cores, const Loader& loader,
                                      const std::filesystem::path& cache);

}  // namespace npud::onnx
