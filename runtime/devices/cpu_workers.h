// Keeps the template and the idle runners of one model on a `cpu` device.
#pragma once

#include "runtime/devices/worker_executable.h"
#include "runtime/devices/zygote.h"

namespace npud {

class CpuWorkers : public WorkerSource, public std::enable_shared_from_this<CpuWorkers> {
 public:
  CpuWorkers(Zygote& zygote, const ModelCache& cache, BackgroundThread& background,
             std::string sha256, ModelCache::Entry files)
      : zygote_(zygote),
        cache_(cache),
        background_(background),
        sha256_(std::move(sha256)),
        files_(std::move(files)) {}

  // Starts the template. Call it before any job.
  ModelDescription Load(const std::stop_token& stop_token);

  // A job never waits for a runner with more threads. It gets a narrower one, and the wider one is
  // started in the background.
  Loan Acquire(const Lease& lease, Use use) override;
  void Release(Loan loan, const Lease& lease) override;

  // Ends the runners that have been idle for long or, if `crowded`, for a moment. Returns how many
  // stay.
  size_t EndIdleRunners(bool crowded);

 private:
  struct IdleRunner {
    std::unique_ptr<WorkerConnection> connection;
    Priority priority;
    uint32_t cores;
    Time since;
  };

  std::unique_ptr<WorkerConnection> OpenModel(WorkerInfo info, const std::filesystem::path& scratch,
                                              const std::stop_token& stop_token,
                                              ModelDescription* description = nullptr);
  std::unique_ptr<WorkerConnection> StartRunner(const Lease& lease);
  void StartWideRunner(const Lease& lease);
  void AddIdle(std::unique_ptr<WorkerConnection> connection, Priority priority, uint32_t cores);

  Zygote& zygote_;
  const ModelCache& cache_;
  BackgroundThread& background_;
  const std::string sha256_;
  const ModelCache::Entry files_;
  std::atomic<bool> widening_ = false;

  Mutex forking_;
  std::unique_ptr<WorkerConnection> template_ NPUD_GUARDED_BY(forking_);

  Mutex mutex_;
  std::vector<IdleRunner> idle_ NPUD_GUARDED_BY(mutex_);  // The latest used is last.
};

}  // namespace npud
