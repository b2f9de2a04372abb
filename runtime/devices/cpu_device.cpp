#include "runtime/devices/cpu_device.h"

#include "runtime/devices/cpu_workers.h"
#include "runtime/host/machine.h"

namespace npud {
namespace {

// If more runners than this are idle, all that have not just been used are ended.
constexpr size_t kMaxIdleRunners = 128;

class CpuDevice : public Device {
 public:
  CpuDevice(const CpuSpec& spec, const DeviceSetup& setup)
      : zygote_(setup), preparer_(setup, /*portable=*/false, [this](WorkerInfo info) {
          return zygote_.Fork(std::move(info));
        }) {
    // This shows at the start whether the sandbox works, and which of its layers the kernel has.
    const std::unique_ptr<WorkerConnection> trial = zygote_.Fork({"trial"});
    info_ = zygote_.info();
    info_.cores = spec.cores != 0 ? spec.cores : UsableCores();
    info_.sandbox_layers = Confine(*trial, worker::Confine::RUNNER, {});
    info_.sandbox_layers.emplace_back("memory-limit");
  }

  DeviceInfo info() const override {
    const CpuFacts cpu = ReadCpuFacts();
    DeviceInfo info = info_;
    info.current_mhz = cpu.current_mhz;
    info.max_mhz = cpu.max_mhz;
    return info;
  }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string& sha256,
                                   const std::stop_token& stop_token) override {
    const auto workers = std::make_shared<CpuWorkers>(
        zygote_, preparer_.cache(), background_, sha256,
        preparer_.Prepare(zygote_.cache_key(), model, sha256, stop_token));
    ModelDescription description = RepeatIfKilled([&] { return workers->Load(stop_token); });
    const Lock lock(mutex_);
    models_.push_back(workers);
    return std::make_unique<WorkerExecutable>(workers, 0, std::move(description), zygote_.limits(),
                                              /*shared=*/false);
  }

  std::vector<WorkerInfo> Workers() const override { return zygote_.host().Workers(); }

  void TrimIdle() override {
    std::vector<std::shared_ptr<CpuWorkers>> models;  // They are released outside the lock.
    {
      const Lock lock(mutex_);
      std::erase_if(models_, [](const auto& model) { return model.expired(); });
      for (const auto& model : models_) models.push_back(model.lock());
    }
    std::erase(models, nullptr);
    size_t idle = 0;
    for (const auto& model : models) idle += model->EndIdleRunners(/*crowded=*/false);
    if (idle <= kMaxIdleRunners) return;
    for (const auto& model : models) model->EndIdleRunners(/*crowded=*/true);
  }

 private:
  Zygote zygote_;
  const ModelPreparer preparer_;
  DeviceInfo info_;

  Mutex mutex_;
  std::vector<std::weak_ptr<CpuWorkers>> models_ NPUD_GUARDED_BY(mutex_);
  BackgroundThread background_;  // This is last, since its work uses the rest.
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice(const CpuSpec& spec, const DeviceSetup& setup) {
  return std::make_unique<CpuDevice>(spec, setup);
}

}  // namespace npud
