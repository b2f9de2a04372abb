#include "runtime/onnx/onnx_device.h"

#include <format>

#include "proto/base/sha256.h"
#include "runtime/host/machine.h"
#include "runtime/onnx/division.h"
#include "runtime/onnx/exact_products.h"
#include "runtime/onnx/working_memory.h"

namespace npud::onnx {

namespace fs = std::filesystem;

OnnxDevice::OnnxDevice(const Setup& setup, bool portable)
    : loader_(setup.loader),
      engine_(OpenEngine(loader_.engine)),
      cache_(setup.cache, setup.limits.cache_size) {
  loader_.portable = portable;
  loader_.time_limit = setup.limits.load_time;
  LimitWorkingMemory(engine_, setup.limits.job_memory);
  CatchBadDivisions();
}

void OnnxDevice::TrimIdle() { ReturnIdleMemory(); }

std::unique_ptr<Executable> OnnxDevice::Load(std::span<const std::byte> model,
                                             const std::string& sha256,
                                             const std::stop_token& stop_token) {
  const CpuFacts cpu = ReadCpuFacts();
  const std::string key = std::format("{} {}{}{} {} {} {}{}", sha256, kLoaderRevision,
                                      loader_.portable ? " portable " : " ", EngineVersion(),
                                      Ort::GetApi().GetBuildInfoString(), cpu.name, cpu.features,
                                      ProductsSaturate() ? " saturates" : "");
  const auto prepare = [&](const fs::path& folder) {
    if (model.empty())
      throw Error(Code::kUnknownModel, "the model has left the cache; send its bytes");
    WriteFile(folder / kSourceFile, model);
    if (Sha256(MapFile(folder / kSourceFile).bytes()) != sha256) {
      throw Error(Code::kModelMalformed, "the model's bytes changed while it was being loaded");
    }
    loader_.Run(folder, stop_token);
    CheckReport(folder);
    fs::remove(folder / kSourceFile);
  };
  ModelCache::Entry files;
  RunAtNormalPriority([&] { files = cache_.Get(Sha256(std::as_bytes(std::span(key))), prepare); });
  return OpenExecutable(engine_, std::move(files),
                        [this](const Prepared& prepared) { return NewRunner(prepared); });
}

}  // namespace npud::onnx
