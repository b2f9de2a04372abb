#include "runtime/onnx/cpu_device.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "proto/core/sha256.h"
#include "runtime/machine.h"
#include "runtime/onnx/executable.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kCacheBytes = uint64_t{4} << 30U;

class CpuDevice : public Device {
 public:
  CpuDevice(uint32_t cores, Loader loader, const fs::path& cache)
      : cores_(cores),
        loader_(std::move(loader)),
        engine_(OpenEngine(loader_.engine)),
        cache_(cache, kCacheBytes) {}

  DeviceInfo info() const override {
    const CpuFacts cpu = ReadCpuFacts();
    return {"cpu", Text("ONNX Runtime ", EngineVersion()), cores_, cpu.current_mhz, cpu.max_mhz};
  }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string& sha256,
                                   const std::stop_token& abandon) override {
    const CpuFacts cpu = ReadCpuFacts();
    const std::string key =
        Text(sha256, " ", kLoaderRevision, " ", EngineVersion(), " ",
             Ort::GetApi().GetBuildInfoString(), " ", cpu.name, " ", cpu.features);
    const auto prepare = [&](const fs::path& folder) {
      if (model.empty())
        throw Error(Code::kUnknownModel, "the model has left the cache; send its bytes");
      WriteFile(folder / kSourceFile, model);
      if (Sha256(MapFile(folder / kSourceFile).bytes()) != sha256) {
        throw Error(Code::kModelMalformed, "the model's bytes changed while it was being loaded");
      }
      loader_.Run(folder, abandon);
      CheckReport(folder);
      fs::remove(folder / kSourceFile);
    };
    ModelCache::Entry files;
    DoAsNormalWork([&] { files = cache_.Get(Sha256(std::as_bytes(std::span(key))), prepare); });
    return OpenExecutable(engine_, std::move(files), cores_, [this](std::function<void()> chore) {
      boost::asio::post(background_, std::move(chore));
    });
  }

 private:
  const uint32_t cores_;
  const Loader loader_;
  const Ort::Env& engine_;
  ModelCache cache_;
  boost::asio::thread_pool background_{1};
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice(uint32_t cores, const Loader& loader, const fs::path& cache) {
  return std::make_unique<CpuDevice>(cores, loader, cache);
}

}  // namespace npud::onnx
