// Keeps the process from which all workers of a `cpu` device descend.
#pragma once

#include "runtime/devices/model_preparer.h"

namespace npud {

// The process has the engine loaded, so its forks start at once and share the engine's memory. It
// is replaced if it dies. This class is thread-safe.
class Zygote {
 public:
  // Throws if the engine cannot be opened.
  explicit Zygote(const DeviceSetup& setup) : setup_(setup), host_(setup.worker) {
    const Lock lock(mutex_);
    const worker::Reply& reply = Start();
    info_ = ReadDevice(reply);
    cache_key_ = reply.device().cache_key();
  }

  // Returns a new process that is not yet confined. Throws WorkerLost.
  std::unique_ptr<WorkerConnection> Fork(WorkerInfo info) {
    const Lock lock(mutex_);
    if (!connection_->process()->alive()) Start();
    return host_.Branch(*connection_, worker::Branch::PROCESS, std::move(info));
  }

  const DeviceInfo& info() const { return info_; }
  const std::string& cache_key() const { return cache_key_; }
  const Limits& limits() const { return setup_.limits; }
  WorkerHost& host() const { return host_; }

 private:
  const worker::Reply& Start() NPUD_REQUIRES(mutex_) {
    std::unique_ptr<WorkerConnection> fresh = host_.Spawn({"zygote"});
    *fresh->NewRequest().mutable_open_device() = setup_.Request(worker::OpenDevice::CPU);
    const worker::Reply& reply = fresh->Call(CallWait::Within(kOpenTimeout));
    connection_ = std::move(fresh);
    return reply;
  }

  const DeviceSetup setup_;
  mutable WorkerHost host_;
  DeviceInfo info_;
  std::string cache_key_;

  Mutex mutex_;
  std::unique_ptr<WorkerConnection> connection_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
