// Has a sandboxed worker prepare each new model for the engine, and caches the result.
#pragma once

#include "runtime/devices/worker_host.h"
#include "runtime/limits.h"
#include "runtime/models/model_cache.h"

namespace npud {

// Says where a device finds its parts.
struct DeviceSetup {
  std::filesystem::path worker;
  std::filesystem::path engine;
  std::filesystem::path cache;
  Limits limits;

  // Returns the request that opens a device of this kind, without the kind's own options.
  worker::OpenDevice Request(worker::OpenDevice::Kind kind) const;
};

// Makes a call that opens a model, within load-time-limit. If the model crashes or hangs the
// worker, it throws an Error that says so.
const worker::Reply& CallToLoad(WorkerConnection& connection, const Limits& limits,
                                const std::stop_token& stop_token);

// It is thread-safe.
class ModelPreparer {
 public:
  // Returns a new process, which has the `cpu` backend open and is not yet confined.
  using StartWorker = std::function<std::unique_ptr<WorkerConnection>(WorkerInfo)>;

  // A `portable` model keeps to standard operators.
  ModelPreparer(const DeviceSetup& setup, bool portable, StartWorker start_worker)
      : limits_(setup.limits),
        portable_(portable),
        start_worker_(std::move(start_worker)),
        cache_(setup.cache, limits_.cache_size) {}

  // `engine_key` is the backend's CacheKey(). The other arguments are as for Device::Load().
  ModelCache::Entry Prepare(const std::string& engine_key, std::span<const std::byte> model,
                            const std::string& sha256, const std::stop_token& stop_token) const;
  const ModelCache& cache() const { return cache_; }

 private:
  void Fill(const std::filesystem::path& folder, std::span<const std::byte> model,
            const std::string& sha256, const std::stop_token& stop_token) const;

  const Limits limits_;
  const bool portable_;
  const StartWorker start_worker_;
  const ModelCache cache_;
};

}  // namespace npud
