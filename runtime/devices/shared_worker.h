// Keeps the one worker process of a `cuda`, `provider` or `vendor` device.
#pragma once

#include "runtime/devices/model_preparer.h"
#include "runtime/devices/worker_executable.h"

namespace npud {

// Each connection that it lends is to a thread of the worker. Diagnostics need no other kind.
class SharedWorker : public WorkerSource {
 public:
  // The worker may read the folders of `cache`, which is null if the device prepares no models.
  // Throws if the device is not there.
  SharedWorker(const DeviceSetup& setup, worker::OpenDevice request, const ModelCache* cache);
  // Gives the worker a moment to close the device.
  ~SharedWorker() override;

  Loan Acquire(const Lease& lease, Use use) override;
  void Release(Loan loan, const Lease& lease) override;

  // Replaces the worker if the cache's folder has been replaced, since its sandbox names the old
  // one.
  void FollowCache();
  // Closes the connections that have long been idle, and returns whether the worker lives.
  bool TrimIdle();

  DeviceInfo info() const;
  const std::string& cache_key() const { return cache_key_; }
  WorkerHost& host() const { return host_; }

 private:
  struct IdleConnection {
    std::unique_ptr<WorkerConnection> connection;
    Time since;
  };

  const worker::Reply& Start() NPUD_REQUIRES(control_mutex_);
  void Cancel(pid_t thread);

  const worker::OpenDevice request_;
  const ModelCache* const cache_;
  mutable WorkerHost host_;
  DeviceInfo info_;
  std::string cache_key_;
  std::atomic<uint64_t> memory_used_ = 0;

  Mutex control_mutex_;
  std::unique_ptr<WorkerConnection> control_ NPUD_GUARDED_BY(control_mutex_);
  std::vector<std::string> sandbox_layers_ NPUD_GUARDED_BY(control_mutex_);
  Descriptor cache_folder_ NPUD_GUARDED_BY(control_mutex_);

  Mutex mutex_;
  std::shared_ptr<WorkerProcess> process_ NPUD_GUARDED_BY(mutex_);
  PerPriority<std::vector<IdleConnection>> idle_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
