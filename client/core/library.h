// The handles of one vendor library, between its init and exit calls.
#pragma once

#include <deque>
#include <unordered_map>
#include <variant>

#include "client/core/model.h"

namespace npud::client {

class Core;

struct MatMul {
  std::shared_ptr<Task> task;
  Priority priority;
};

// Thread-safe. Every call throws Error. Handles are never issued twice in a process, or in its
// forked children, and fit a pointer.
class Library {
 public:
  explicit Library(Core& core) : core_(core) {}

  // These count. All other calls need an Init(), even one that failed. The last Exit() releases
  // every handle, and a surplus one does nothing.
  void Init();
  void Exit();
  void CheckInitialised() const;

  std::shared_ptr<Connection> Connect();

  // T is Model, ModelTask or MatMul.
  template <typename T>
  Handle Keep(std::shared_ptr<T> item);
  template <typename T>
  std::shared_ptr<T> Find(Handle handle) const;
  template <typename T>
  void Release(Handle handle);

  // Keeps a job for Query(). Null stands for one that has succeeded.
  Handle KeepJob(std::unique_ptr<Job> job);
  // Whether the job has finished; throws its error if it failed. The answer can be had again
  // until kMaxOpenJobs later jobs have been collected.
  bool Query(Handle job, uint32_t device, bool wait);

  // The task that converts this library's images.
  std::shared_ptr<Task> ImageTask();

 private:
  friend class Core;
  struct KeptJob;

  using Item = std::variant<std::shared_ptr<Model>, std::shared_ptr<ModelTask>,
                            std::shared_ptr<MatMul>, std::shared_ptr<KeptJob>>;

  struct Holdings {
    std::shared_ptr<Connection> connection;
    std::shared_ptr<Task> image_task;
    std::unordered_map<Handle, Item> items;
    std::deque<Handle> collected;  // oldest first
  };

  Core& core_;
  std::atomic<bool> initialised_ = false;
  std::atomic<uint32_t> device_count_ = 0;

  mutable Mutex mutex_;
  uint64_t inits_ NPUD_GUARDED_BY(mutex_) = 0;
  Holdings held_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
