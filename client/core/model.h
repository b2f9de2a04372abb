// Declares the client's end of a model, and of the tasks that run it.
#pragma once

#include <functional>

#include "client/core/api_object.h"
#include "client/core/task.h"

namespace npud::client {

// Holds a model in the daemon, and loads it again after a restart. This class is thread-safe.
class Model : public ApiObject {
 public:
  static constexpr HandleKind kKind{"model", Code::kUnknownModel};

  // Blocks while the daemon loads the model. `bytes` is not used afterwards.
  Model(const std::shared_ptr<Connection>& connection, Buffer bytes);

  // Returns the model's handle on `connection`, first loading the model there if necessary.
  uint64_t HandleOn(const std::shared_ptr<Connection>& connection);
  const ModelInfo& info() const { return info_; }

  // Returns the model's operators. The first call asks the daemon, and the result is cached.
  const std::vector<OperatorInfo>& operators();

  // While this is set, the jobs of the model's tasks are profiled.
  std::atomic<bool> profiling = false;

 private:
  void Adopt(const std::shared_ptr<Connection>& connection, Reply reply) NPUD_REQUIRES(mutex_);

  ModelInfo info_;
  std::string sha256_;
  size_t size_ = 0;

  Mutex mutex_;
  DaemonHandle held_ NPUD_GUARDED_BY(mutex_){nullptr, 0};
  // The model's bytes are kept for the next daemon, in a file from the daemon or else in `copy_`.
  RetainedFd source_ NPUD_GUARDED_BY(mutex_);
  std::vector<std::byte> copy_ NPUD_GUARDED_BY(mutex_);
  std::optional<std::vector<OperatorInfo>> operators_ NPUD_GUARDED_BY(mutex_);  // It is set once.
};

// Returns the builder of the request that creates a task for `model`.
Task::RequestBuilder ModelTaskRequest(std::shared_ptr<Model> model, int64_t batch);

struct DumpPlan {
  std::vector<uint32_t> selections;  // They are encoded as ForwardRequest's `dump` field is.
  std::function<void(const v1::DumpResponse&)> deliver;
};

// Runs a model at one batch size, on buffers of fixed sizes. This class is thread-safe.
class ModelTask : public ApiObject {
 public:
  static constexpr HandleKind kKind{"task", Code::kUnknownTask};

  // All inputs and outputs must have item shapes. CreateTaskRequest says when `batch` applies.
  ModelTask(std::shared_ptr<Model> model, int64_t batch);

  Model& model() const { return *model_; }

  // Both take an argument for each input and each output. Only Run() dumps.
  std::unique_ptr<JobFuture> Start(std::span<Argument> arguments, const JobOptions& options);
  void Run(std::span<Argument> arguments, JobOptions options);

  // Sets what later calls of Run() dump. A null plan turns dumping off.
  void SetDump(std::shared_ptr<const DumpPlan> plan);
  v1::ProfileResponse Profile() const { return task_->Profile(); }
  // Returns an output's shape in the latest collected job, or its item shape if none was reported.
  Shape OutputShape(size_t index) const;

 private:
  struct Port {
    size_t item_bytes;
    uint64_t batch_bytes;
  };

  Submission Prepare(std::span<Argument> arguments, JobOptions options) const;

  const std::shared_ptr<Model> model_;
  const int64_t batch_;
  const std::shared_ptr<Task> task_;
  std::vector<Port> ports_;  // The inputs come first, then the outputs.

  Mutex mutex_;
  std::shared_ptr<const DumpPlan> dump_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
