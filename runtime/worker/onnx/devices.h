// Opens the backends that run models on ONNX Runtime. OpenDevice() throws if the device is missing.
#pragma once

#include "runtime/devices/device_spec.h"
#include "runtime/worker/backend.h"

namespace npud::onnx {

struct Setup {
  std::filesystem::path engine;
  uint64_t job_memory = 0;
};

std::unique_ptr<worker::Backend> OpenDevice(const CpuSpec& spec, const Setup& setup);
std::unique_ptr<worker::Backend> OpenDevice(const CudaSpec& spec, const Setup& setup);
std::unique_ptr<worker::Backend> OpenDevice(const ProviderSpec& spec, const Setup& setup);

}  // namespace npud::onnx
