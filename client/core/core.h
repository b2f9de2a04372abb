// The client core: all that this process holds of npud. The vendor APIs only translate onto it.
#pragma once

#include <deque>
#include <unordered_map>

#include "client/core/task.h"

namespace npud::client {

// Thread-safe. Every call throws Error. Handles are never issued twice in a process, or in its
// forked children, and fit a pointer.
class Core {
 public:
  // Never destroyed, so that it can be used while the process exits. A forked child gets a new one.
  static Core& Get();

  // These count. Models, tasks and jobs need an Init(), even one that failed, and go with the last
  // Exit(). Memory needs neither, and a surplus Exit() does nothing.
  void Init();
  void Exit();
  void CheckInitialised() const;

  // The live connection, made now if there is none.
  std::shared_ptr<Connection> Connect();
  Memory& memory() { return memory_; }

  std::shared_ptr<Model> LoadModel(Buffer bytes);
  Handle Keep(std::shared_ptr<Model> model);
  std::shared_ptr<Model> FindModel(Handle model) const;
  void ReleaseModel(Handle model);

  Handle CreateTask(Handle model, int64_t batch);
  std::shared_ptr<Task> FindTask(Handle task) const;
  void ReleaseTask(Handle task);

  // Keeps a job for Query().
  Handle Keep(Job job);
  // Whether the job has finished; throws its error if it failed. The answer can be had again
  // until kMaxOpenJobs later jobs have been collected.
  bool Query(Handle job, uint32_t device, bool wait);

 private:
  struct KeptJob;

  template <typename T>
  using Table = std::unordered_map<Handle, std::shared_ptr<T>>;

  struct Handles {
    Table<Model> models;
    Table<Task> tasks;
    Table<KeptJob> jobs;
    std::deque<Handle> collected;  // oldest first
  };

  template <typename T>
  Handle Insert(Table<T> Handles::*table, std::shared_ptr<T> item);
  template <typename T>
  std::shared_ptr<T> Find(Table<T> Handles::*table, Handle handle) const;
  template <typename T>
  void Erase(Table<T> Handles::*table, Handle handle);

  Memory memory_;

  Mutex connecting_;
  std::weak_ptr<Connection> connection_ NPUD_GUARDED_BY(connecting_);
  bool has_waited_ NPUD_GUARDED_BY(connecting_) = false;
  std::shared_ptr<Connection> kept_open_ NPUD_GUARDED_BY(connecting_);  // while initialised

  std::atomic<bool> initialised_ = false;
  mutable Mutex mutex_;
  uint64_t inits_ NPUD_GUARDED_BY(mutex_) = 0;
  Handles handles_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
