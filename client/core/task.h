// Models, their tasks, and the jobs of those.
#pragma once

#include "client/core/memory.h"
#include "proto/core/checks.h"
#include "proto/core/tensor.h"

namespace npud::client {

class Model {
 public:
  // Blocks while the daemon loads it. `bytes` is not used afterwards.
  static std::shared_ptr<Model> Load(const std::shared_ptr<Connection>& connection,
                                     const Memory& memory, Buffer bytes);
  Model(const std::shared_ptr<Connection>& connection, const v1::LoadModelResponse& response);

  const Held& held() const { return held_; }
  // Every input and output has an item shape: the C APIs have no way to carry any other.
  const ModelInfo& info() const { return info_; }

 private:
  Held held_;
  ModelInfo info_;
};

struct JobOptions {
  uint32_t device = 0;
  std::optional<Priority> priority;
  bool asynchronous = false;
  uint64_t deadline_us = 0;
};

class Task;

// A submitted job. Only Wait() and ended() may be called beside another call.
class Job {
 public:
  Job(Job&&) = default;
  ~Job();

  const Connection& connection() const { return *connection_; }

  // These two throw if the daemon has gone.
  bool ended() const;
  void Wait() const;
  // Once it has ended, and only once: completes the outputs, or throws the job's error.
  void Collect();

 private:
  friend class Task;

  // An output in ordinary memory, and where the daemon puts it first.
  struct CopyBack {
    std::span<const std::byte> from;
    std::byte* to;
  };

  Job() = default;

  std::shared_ptr<Connection> connection_;
  std::weak_ptr<Task> task_;
  JobRing::Ticket ticket_;
  bool holds_slot_ = false;
  bool short_ = false;  // it is expected to end sooner than a thread can sleep and wake
  std::unique_ptr<Block> staging_;
  std::vector<CopyBack> copy_backs_;
};

// Thread-safe.
class Task : public std::enable_shared_from_this<Task> {
 public:
  // `batch` counts only as CreateTaskRequest says.
  Task(const Model& model, int64_t batch);

  // Throws unless the model has this many of each.
  void CheckCounts(size_t inputs, size_t outputs) const {
    CheckOperandCounts({inputs, outputs}, {input_count_, ports_.size() - input_count_});
  }

  // `buffers` has all inputs, then all outputs. Ordinary memory among the inputs is copied now;
  // among the outputs, by Job::Collect(). An asynchronous job has been checked and admitted when
  // this returns.
  Job Start(const Memory& memory, std::span<Buffer> buffers, const JobOptions& options);

 private:
  friend class Job;

  struct Port {
    size_t item_bytes;
    uint64_t batch_bytes;
  };

  void Describe(const Memory& memory, std::span<Buffer> buffers, Job& job) NPUD_REQUIRES(mutex_);
  void Ended(std::chrono::microseconds run_time, std::unique_ptr<Block> staging);

  const Held held_;
  const size_t input_count_;
  std::vector<Port> ports_;  // the inputs, then the outputs
  std::atomic<bool> short_ = false;

  Mutex mutex_;
  v1::ForwardRequest request_ NPUD_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Block>> spare_staging_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
