#include "runtime/worker/backend.h"

#include "proto/base/error.h"
#include "runtime/worker/onnx/devices.h"
#include "runtime/worker/vendor/device.h"

namespace npud::worker {

std::unique_ptr<Backend> OpenBackend(const OpenDevice& request) {
  if (request.kind() == OpenDevice::VENDOR)
    return vendor::OpenDevice({request.name(), request.index()});
#if NPUD_ONNXRUNTIME
  const onnx::Setup setup{request.engine(), request.job_memory()};
  if (request.kind() == OpenDevice::CPU) return onnx::OpenDevice(CpuSpec{}, setup);
  if (request.kind() == OpenDevice::CUDA) {
    return onnx::OpenDevice(CudaSpec{.index = static_cast<int>(request.index()),
                                     .memory = request.memory(),
                                     .tf32 = request.tf32()},
                            setup);
  }
  ProviderSpec spec{.name = request.name(), .hardware = request.hardware()};
  for (const OpenDevice::Option& option : request.options())
    spec.options[option.key()] = option.value();
  return onnx::OpenDevice(spec, setup);
#else
  throw Error(Code::kUnknownDevice,
              "this npud is built without ONNX Runtime; give it --device vendor:LIBRARY");
#endif
}

}  // namespace npud::worker
