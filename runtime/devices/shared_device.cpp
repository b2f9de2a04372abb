#include "runtime/devices/shared_device.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/base/sha256.h"
#include "runtime/devices/shared_worker.h"

namespace npud {
namespace {

// Holds what the worker needs in order to load one model, and loads it on whichever worker is
// there.
class SharedModel : public WorkerSource {
 public:
  // The model is in `files` or, if the device prepares none, in `bytes`.
  SharedModel(SharedWorker& worker, BackgroundThread& background, const Limits& limits, uint64_t id,
              ModelCache::Entry files, std::vector<std::byte> bytes)
      : worker_(worker),
        background_(background),
        limits_(limits),
        id_(id),
        files_(std::move(files)),
        bytes_(std::move(bytes)) {}

  ~SharedModel() override {
    background_.Post([&worker = worker_, id = id_] {
      try {
        worker.WithWorker({}, Use::kJob, [id](WorkerConnection& connection, const CallWait&) {
          connection.NewRequest(id).set_unload(true);
          return connection.Call().has_error();
        });
      } catch (const std::exception& exception) {
        spdlog::warn("cannot unload a model: {}", exception.what());
      }
    });
  }

  ModelDescription Load() {
    return RepeatIfKilled([this] {
      const Lock lock(mutex_);
      return LoadOnWorker();
    });
  }

  Loan Acquire(const Lease& lease, Use use) override {
    Loan loan = worker_.Acquire(lease, use);
    const Lock lock(mutex_);
    if (loaded_on_.lock() != loan.connection->process()) LoadOnWorker();
    // The worker may have been replaced once more meanwhile.
    if (loaded_on_.lock() != loan.connection->process())
      throw WorkerLost(0, /*taken=*/false, /*timed_out=*/false);
    return loan;
  }

  void Release(Loan loan, const Lease& lease) override { worker_.Release(std::move(loan), lease); }

 private:
  // No client's leaving ends a load, since that would kill everyone's worker. The connection is not
  // kept, because its staging area is as large as the model.
  ModelDescription LoadOnWorker() NPUD_REQUIRES(mutex_) {
    const Loan loan = worker_.Acquire({}, Use::kJob);
    WorkerConnection& connection = *loan.connection;
    worker::Request& request = connection.NewRequest(id_);
    worker::LoadModel& load = *request.mutable_load();
    load.set_folder(files_.folder);
    std::ranges::copy(
        bytes_, connection.regions().Stage(bytes_.size(), request, *load.mutable_bytes()).begin());
    ModelDescription description = ReadModel(CallToLoad(connection, limits_, {}));
    loaded_on_ = connection.process();
    return description;
  }

  SharedWorker& worker_;
  BackgroundThread& background_;
  const Limits limits_;
  const uint64_t id_;
  const ModelCache::Entry files_;
  const std::vector<std::byte> bytes_;

  Mutex mutex_;
  std::weak_ptr<WorkerProcess> loaded_on_ NPUD_GUARDED_BY(mutex_);
};

class SharedDevice : public Device {
 public:
  SharedDevice(const DeviceSetup& setup, const worker::OpenDevice& request, uint32_t jobs)
      : setup_(setup),
        jobs_(jobs),
        multiplies_(request.kind() != worker::OpenDevice::PROVIDER),
        preparer_(request.kind() == worker::OpenDevice::VENDOR ? nullptr : NewPreparer()),
        worker_(setup, request, preparer_ ? &preparer_->cache() : nullptr) {}

  DeviceInfo info() const override {
    DeviceInfo info = worker_.info();
    info.cores = jobs_;
    info.offloads = true;
    return info;
  }

  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string& sha256,
                                   const std::stop_token& stop_token) override {
    ModelCache::Entry files;
    std::vector<std::byte> bytes;
    if (preparer_) {
      files = preparer_->Prepare(worker_.cache_key(), model, sha256, stop_token);
      worker_.FollowCache();
    } else {
      if (model.empty())
        throw Error(Code::kUnknownModel, "the model is no longer loaded; send its bytes");
      bytes.assign(model.begin(), model.end());
      if (Sha256(bytes) != sha256)
        throw Error(Code::kModelMalformed, "the model's bytes changed while it was being loaded");
    }
    const uint64_t id = ++last_model_;
    const auto loaded = std::make_shared<SharedModel>(worker_, background_, setup_.limits, id,
                                                      std::move(files), std::move(bytes));
    return std::make_unique<WorkerExecutable>(loaded, id, loaded->Load(), setup_.limits,
                                              /*shared=*/true);
  }

  bool Multiply(std::span<const TensorView, 3> matrices, const Lease& lease) override {
    return multiplies_ &&
           worker_.WithWorker(lease, WorkerSource::Use::kJob,
                              [&](WorkerConnection& connection, const CallWait& wait) {
                                worker::Request& request = connection.NewRequest(0, lease);
                                connection.regions().AddOperands(matrices.first(2),
                                                                 matrices.last(1), request,
                                                                 *request.mutable_multiply());
                                connection.Call(wait);
                                return true;
                              });
  }

  std::vector<WorkerInfo> Workers() const override { return worker_.host().Workers(); }

  // A dead worker is replaced without waiting for a job, since a driver can be slow to start.
  void TrimIdle() override {
    if (worker_.TrimIdle() || replacing_.exchange(true)) return;
    background_.Post([this] {
      try {
        RepeatIfKilled([this] { return worker_.Acquire({}, WorkerSource::Use::kJob); });
        replacing_ = false;
      } catch (const std::exception& exception) {
        // The flag stays set, so from now on only jobs try.
        spdlog::error("cannot replace a device's worker: {}", exception.what());
      }
    });
  }

 private:
  std::unique_ptr<ModelPreparer> NewPreparer() {
    return std::make_unique<ModelPreparer>(setup_, /*portable=*/true, [this](WorkerInfo info) {
      std::unique_ptr<WorkerConnection> loader = worker_.host().Spawn(std::move(info));
      *loader->NewRequest().mutable_open_device() = setup_.Request(worker::OpenDevice::CPU);
      loader->Call(CallWait::Within(kOpenTimeout));
      return loader;
    });
  }

  const DeviceSetup setup_;
  const uint32_t jobs_;
  const bool multiplies_;
  const std::unique_ptr<ModelPreparer> preparer_;
  SharedWorker worker_;
  std::atomic<uint64_t> last_model_ = 0;
  std::atomic<bool> replacing_ = false;
  BackgroundThread background_;  // This is last, since its work uses the rest.
};

}  // namespace

std::unique_ptr<Device> OpenSharedDevice(const CudaSpec& spec, const DeviceSetup& setup) {
  worker::OpenDevice request = setup.Request(worker::OpenDevice::CUDA);
  request.set_index(spec.index);
  request.set_memory(spec.memory);
  request.set_tf32(spec.tf32);
  return std::make_unique<SharedDevice>(setup, request, spec.jobs);
}

std::unique_ptr<Device> OpenSharedDevice(const ProviderSpec& spec, const DeviceSetup& setup) {
  worker::OpenDevice request = setup.Request(worker::OpenDevice::PROVIDER);
  request.set_name(spec.name);
  request.set_hardware(spec.hardware);
  for (const auto& [key, value] : spec.options) {
    worker::OpenDevice::Option& option = *request.add_options();
    option.set_key(key);
    option.set_value(value);
  }
  return std::make_unique<SharedDevice>(setup, request, spec.jobs);
}

std::unique_ptr<Device> OpenSharedDevice(const VendorSpec& spec, const DeviceSetup& setup) {
  worker::OpenDevice request = setup.Request(worker::OpenDevice::VENDOR);
  request.set_name(spec.library);
  request.set_index(spec.npu);
  return std::make_unique<SharedDevice>(setup, request, spec.jobs);
}

}  // namespace npud
