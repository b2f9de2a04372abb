// Starts the worker processes of one device, and knows which of them live.
#pragma once

#include <filesystem>

#include "runtime/devices/worker_connection.h"
#include "runtime/host/background_thread.h"

namespace npud {

// It is thread-safe. Workers die with this object, and so with the daemon.
class WorkerHost {
 public:
  explicit WorkerHost(std::filesystem::path program) : program_(std::move(program)) {}

  // These throw WorkerLost if the new worker does not come up.
  std::unique_ptr<WorkerConnection> Spawn(WorkerInfo info);
  // Has `parent` start another process or thread. `info` describes a new process.
  std::unique_ptr<WorkerConnection> Branch(WorkerConnection& parent, worker::Branch::Kind kind,
                                           WorkerInfo info = {});

  std::vector<WorkerInfo> Workers() const;

 private:
  std::shared_ptr<WorkerProcess> Adopt(WorkerInfo info, bool is_child);

  const std::filesystem::path program_;
  // The kernel kills a worker when the thread that started it ends, so that is always this one.
  BackgroundThread parent_thread_;

  mutable Mutex mutex_;
  std::vector<std::weak_ptr<WorkerProcess>> processes_ NPUD_GUARDED_BY(mutex_);
};

// Has the worker enter its sandbox, and returns the layers that are in force.
std::vector<std::string> Confine(WorkerConnection& connection, worker::Confine::Role role,
                                 const std::vector<std::filesystem::path>& readable,
                                 const std::vector<std::filesystem::path>& writable = {});

}  // namespace npud
