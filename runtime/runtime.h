// Ties together the devices, the pool, the models, the scheduler and the clients that share them.
#pragma once

#include <memory>

#include "runtime/scheduler/scheduler.h"
#include "runtime/tasks/model_task.h"

namespace npud {

class Client;

// Owns all that the daemon's clients share. It is thread-safe, and must outlive its clients.
class Runtime {
 public:
  Runtime(std::vector<std::unique_ptr<Device>> devices, const Limits& limits);

  // Returns a new client, or throws kLimit if there are too many. `name` is only for display, and
  // `pid` is zero if it is unknown.
  std::shared_ptr<Client> Connect(const std::shared_ptr<const Identity>& identity,
                                  std::string_view name, uint32_t pid);
  std::vector<std::shared_ptr<Client>> clients() const;

  const std::vector<std::unique_ptr<Device>>& devices() const { return devices_; }
  const Limits& limits() const { return limits_; }
  Pool& pool() { return pool_; }
  ModelStore& models() { return models_; }
  Scheduler& scheduler() { return scheduler_; }

  // Never returns the same handle twice, so that one client's handle names nothing of another's.
  Handle NewHandle() { return Handle{++last_id_}; }

 private:
  const std::vector<std::unique_ptr<Device>> devices_;
  const Limits limits_;
  Pool pool_;
  ModelStore models_;
  std::atomic<uint64_t> last_id_ = 0;

  Mutex connecting_;
  mutable Mutex mutex_;
  std::vector<std::weak_ptr<Client>> clients_ NPUD_GUARDED_BY(mutex_);

  Scheduler scheduler_;  // This comes last because its threads use the other members.
};

}  // namespace npud
