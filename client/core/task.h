// The daemon's tasks of every kind, and their jobs.
#pragma once

#include "client/core/memory.h"
#include "proto/core/image.h"

namespace npud::client {

// One input or output of a job.
struct Argument {
  Buffer buffer;
  bool partly_written = false;  // an output whose other bytes must stay as they are
  // What the task's kind needs stated.
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::optional<Image> image;
};

struct JobOptions {
  uint32_t device = 0;
  std::optional<Priority> priority;
  bool asynchronous = false;
  uint64_t deadline_us = 0;
  bool profile = false;
  std::span<const uint32_t> dump;  // as in ForwardRequest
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
  // Waits, then completes the outputs or throws the job's error. Call it only once.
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
  Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request);

  const Held& held() const { return held_; }

  // `arguments` has the inputs, then the outputs. Ordinary memory among the inputs is copied now;
  // among the outputs, by Job::Collect(). An asynchronous job has been checked and admitted when
  // this returns.
  Job Start(const Memory& memory, std::span<Argument> arguments, size_t input_count,
            const JobOptions& options);

  // Of the latest job collected, if the daemon reported any.
  std::optional<Shape> OutputShape(size_t index) const;
  // Of the latest run; empty unless it was profiled.
  v1::ProfileResponse Profile() const;

 private:
  friend class Job;

  void Describe(const Memory& memory, std::span<Argument> arguments, size_t input_count, Job& job)
      NPUD_REQUIRES(mutex_);
  v1::Tensor& TensorAt(size_t index) NPUD_REQUIRES(mutex_);
  void Ended(JobRing::Ending ending, std::unique_ptr<Block> staging);

  const Held held_;
  std::atomic<bool> short_ = false;

  mutable Mutex mutex_;
  v1::ForwardRequest request_ NPUD_GUARDED_BY(mutex_);
  std::string shapes_ NPUD_GUARDED_BY(mutex_);  // a ForwardResponse
  std::vector<std::unique_ptr<Block>> spare_staging_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
