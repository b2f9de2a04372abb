// Holds the handles of one vendor library, between its init and exit calls.
#pragma once

#include <deque>
#include <unordered_map>

#include "client/core/model.h"

namespace npud::client {

class Core;

// Maps handles to the objects that they stand for. A handle fits a pointer, and is never issued
// twice in a process or its forked children. This class is thread-safe, and its calls throw Error.
class ApiState {
 public:
  explicit ApiState(Core& core) : core_(core) {}

  // Init() and Exit() are reference-counted. The other calls need an earlier Init(), even one that
  // failed. The last Exit() releases every handle and returns true; a surplus one does nothing.
  void Init();
  bool Exit();
  // Returns whether an Init() has succeeded and has not yet been matched by an Exit().
  bool open() const;
  void CheckInitialised() const;

  std::shared_ptr<Connection> Connect();

  template <typename T>
  Handle Register(std::shared_ptr<T> item) {
    return Register(T::kKind, std::move(item));
  }
  template <typename T>
  std::shared_ptr<T> Find(Handle handle) const {
    return std::static_pointer_cast<T>(Find(T::kKind, handle));
  }
  template <typename T>
  std::shared_ptr<T> Release(Handle handle) {
    return std::static_pointer_cast<T>(Release(T::kKind, handle));
  }

  // Returns this library's only T, which is created on first use and released by the last Exit().
  template <typename T>
  std::shared_ptr<T> State() {
    CheckInitialised();
    const Lock lock(mutex_);
    std::shared_ptr<ApiObject>& state = held_.states[T::kKind.name];
    if (!state) state = std::make_shared<T>();
    return std::static_pointer_cast<T>(state);
  }

  // Keeps a job for Query(). A null `job` stands for one that has already succeeded.
  Handle RegisterJob(std::unique_ptr<JobFuture> job);
  // Returns whether the job has finished, or throws its error if it failed. The handle stays valid
  // until kMaxOpenJobs later jobs have been collected.
  bool Query(Handle job, uint32_t device, bool wait);

  // Returns this library's shared task of a kind that takes no settings, creating it on first use.
  std::shared_ptr<Task> TaskOf(v1::CreateTaskRequest::KindCase kind);

 private:
  friend class Core;
  struct JobEntry;

  struct Item {
    std::string_view kind;
    std::shared_ptr<ApiObject> object;
  };

  struct Resources {
    std::shared_ptr<Connection> connection;
    std::map<v1::CreateTaskRequest::KindCase, std::shared_ptr<Task>> tasks;
    std::map<std::string_view, std::shared_ptr<ApiObject>> states;
    std::unordered_map<Handle, Item> items;
    std::deque<Handle> collected;  // The oldest job is first.
  };

  Handle Register(const HandleKind& kind, std::shared_ptr<ApiObject> object);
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
