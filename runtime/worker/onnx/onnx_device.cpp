#include "runtime/worker/onnx/onnx_device.h"

#include <format>

#include "runtime/host/machine.h"
#include "runtime/worker/onnx/exact_products.h"
#include "runtime/worker/onnx/prepare.h"
#include "runtime/worker/onnx/working_memory.h"

namespace npud::onnx {

OnnxDevice::OnnxDevice(const Setup& setup) : engine_(OpenEngine(setup.engine)) {
  LimitWorkingMemory(engine_, setup.job_memory);
}

std::string OnnxDevice::CacheKey() const {
  const CpuFacts cpu = ReadCpuFacts();
  return std::format("{} {} {} {} {} {}", kPreparationRevision, EngineVersion(),
                     Ort::GetApi().GetBuildInfoString(), cpu.name, cpu.features,
                     ProductsSaturate());
}

void OnnxDevice::Prepare(const std::filesystem::path& folder, bool portable) {
  onnx::Prepare(engine_, folder, portable);
}

std::unique_ptr<Executable> OnnxDevice::Load(const worker::ModelFiles& files) {
  return OpenExecutable(engine_, files,
                        [this](const Prepared& prepared) { return NewRunner(prepared); });
}

void OnnxDevice::TrimIdle() { ReturnIdleMemory(); }

}  // namespace npud::onnx
