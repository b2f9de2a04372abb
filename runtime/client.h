// Keeps track of everything that one client holds.
#pragma once

#include <unordered_map>
#include <variant>

#include "runtime/runtime.h"
#include "runtime/scheduler/job_future.h"

namespace npud {

// Says where and when a job may run.
struct JobOptions {
  Priority priority = Priority::kNormal;  // The client's rights may lower it.
  size_t device = 0;
  bool may_wait = true;    // If the queue is full, the job waits for admission and is not refused.
  Time deadline = kNever;  // The job must start by then.
  StreamPlace place;
  StreamPlace after;
};

// Owns a client's blocks, models, tasks and uncollected jobs, which the client names by handles.
// This class is thread-safe.
class Client {
 public:
  using Resource = std::variant<std::shared_ptr<Block>, std::shared_ptr<const Model>,
                                std::shared_ptr<Task>, std::shared_ptr<JobFuture>>;

  struct ResourceCounts {
    std::array<uint64_t, std::variant_size_v<Resource>> counts{};
    uint64_t block_bytes = 0;

    template <typename T>
    uint64_t count() const {
      return counts[Resource(std::shared_ptr<T>()).index()];
    }
  };

  Client(Runtime& runtime, ClientId id, std::shared_ptr<const Identity> identity, std::string name,
         uint32_t pid);
  ~Client();

  // Drops the client's waiting jobs, stops its running jobs and model loads, and frees its handles.
  void Close();
  bool closed() const { return account_->closed.stop_requested(); }
  std::stop_token closing() const { return account_->closed.get_token(); }

  // Returns a new handle for `resource`. Throws kLimit if the client holds too many of its kind.
  Handle Hold(Resource resource);
  // Throws unless this client holds a T under `handle`.
  template <typename T>
  std::shared_ptr<T> Find(Handle handle);
  // Gives up the handle. The resource lives on while anything else refers to it.
  void Release(Handle handle);
  // Releases the handles that have not been created or looked up since the previous call.
  void ReleaseUnused();

  // Every front end makes its jobs here. The job is checked, has its operands pinned and its
  // results charged, and lacks only its `done`. Throws if the arguments do not fit the task.
  std::shared_ptr<Job> MakeJob(Task& task, JobArguments& arguments,
                               const JobOptions& options) const;
  Priority Allowed(Priority requested) const {
    return identity_->rights().high_priority ? requested : Priority::kNormal;
  }

  Runtime& runtime() const { return runtime_; }
  const std::shared_ptr<const Identity>& identity() const { return identity_; }
  const std::string& name() const { return account_->stats->name; }
  uint32_t pid() const { return pid_; }
  const ClientAccount& account() const { return *account_; }
  ResourceCounts resource_counts() const;

 private:
  struct TableEntry {
    Resource resource;
    bool used = true;
  };
  using Table = std::unordered_map<Handle, TableEntry>;

  Resource Remove(Table::iterator place) NPUD_REQUIRES(mutex_);

  Runtime& runtime_;
  const std::shared_ptr<const Identity> identity_;
  const uint32_t pid_;
  const std::shared_ptr<ClientAccount> account_;

  mutable Mutex mutex_;
  Table held_ NPUD_GUARDED_BY(mutex_);
  ResourceCounts counts_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
