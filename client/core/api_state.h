// The handles of one vendor library, between its init and exit calls.
#pragma once

#include <deque>
#include <unordered_map>

#include "client/core/model.h"

namespace npud::client {

class Core;

// Thread-safe. Every call throws Error. Handles are never issued twice in a process, or in its
// forked children, and fit a pointer.
class ApiState {
 public:
  explicit ApiState(Core& core) : core_(core) {}

  // These count. All other calls need an Init(), even one that failed. The last Exit() releases
  // every handle and returns true, and a surplus one does nothing.
  void Init();
  bool Exit();
  // Whether an Init() has succeeded and has had no Exit().
  bool open() const;
  void CheckInitialised() const;

  std::shared_ptr<Connection> Connect();

  template <typename T>
  Handle Keep(std::shared_ptr<T> item) {
    return Keep(T::kKind, std::move(item));
  }
  template <typename T>
  std::shared_ptr<T> Find(Handle handle) const {
    return std::static_pointer_cast<T>(Find(T::kKind, handle));
  }
  template <typename T>
  std::shared_ptr<T> Release(Handle handle) {
    return std::static_pointer_cast<T>(Release(T::kKind, handle));
  }

  // The one T of this library, which is made on first use and goes with the handles.
  template <typename T>
  std::shared_ptr<T> State() {
    CheckInitialised();
    const Lock lock(mutex_);
    std::shared_ptr<ApiObject>& state = held_.states[T::kKind.name];
    if (!state) state = std::make_shared<T>();
    return std::static_pointer_cast<T>(state);
  }

  // Keeps a job for Query(). Null stands for one that has succeeded.
  Handle KeepJob(std::unique_ptr<JobFuture> job);
  // Whether the job has finished; throws its error if it failed. The answer can be had again
  // until kMaxOpenJobs later jobs have been collected.
  bool Query(Handle job, uint32_t device, bool wait);

  // This library's task of a kind that takes no settings.
  std::shared_ptr<Task> TaskOf(v1::CreateTaskRequest::KindCase kind);

 private:
  friend class Core;
  struct KeptJob;

  struct Item {
    std::string_view kind;
    std::shared_ptr<ApiObject> object;
  };

  struct Resources {
    std::shared_ptr<Connection> connection;
    std::map<v1::CreateTaskRequest::KindCase, std::shared_ptr<Task>> tasks;
    std::map<std::string_view, std::shared_ptr<ApiObject>> states;
    std::unordered_map<Handle, Item> items;
    std::deque<Handle> collected;  // oldest first
  };

  Handle Keep(const HandleKind& kind, std::shared_ptr<ApiObject> object);
  std::shared_ptr<ApiObject> Find(const HandleKind& kind, Handle handle) const;
  std::shared_ptr<ApiObject> Release(const HandleKind& kind, Handle handle);

  Core& core_;
  std::atomic<bool> initialised_ = false;
  std::atomic<uint32_t> device_count_ = 0;

  mutable Mutex mutex_;
  uint64_t inits_ NPUD_GUARDED_BY(mutex_) = 0;
  Resources held_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
