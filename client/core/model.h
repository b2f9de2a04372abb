// Models, and the tasks that run them.
#pragma once

#include <functional>

#include "client/core/api_object.h"
#include "client/core/task.h"

namespace npud::client {

// Thread-safe.
class Model : public ApiObject {
 public:
  static constexpr HandleKind kKind{"model", Code::kUnknownModel};

  // Blocks while the daemon loads it. `bytes` is not used afterwards.
  Model(const std::shared_ptr<Connection>& connection, Buffer bytes);

  // Loads it again, if it is on another connection.
  uint64_t HandleOn(const std::shared_ptr<Connection>& connection);
  const ModelInfo& info() const { return info_; }

  // Asks the daemon the first time.
  const std::vector<OperatorInfo>& operators();

  // Whether the jobs of its tasks are profiled.
  std::atomic<bool> profiling = false;

 private:
  void Adopt(const std::shared_ptr<Connection>& connection, Reply reply) NPUD_REQUIRES(mutex_);

  ModelInfo info_;
  std::string sha256_;
  size_t size_ = 0;

  Mutex mutex_;
  DaemonHandle held_ NPUD_GUARDED_BY(mutex_){nullptr, 0};
  // Its bytes, for the next daemon: in the file that the daemon has given us, or else here.
  RetainedFd source_ NPUD_GUARDED_BY(mutex_);
  std::vector<std::byte> copy_ NPUD_GUARDED_BY(mutex_);
  std::optional<std::vector<OperatorInfo>> operators_ NPUD_GUARDED_BY(mutex_);  // set once
};

// Of a task that runs the model.
Task::RequestBuilder ModelTaskRequest(std::shared_ptr<Model> model, int64_t batch);

struct DumpPlan {
  std::vector<uint32_t> selections;  // as in ForwardRequest
  std::function<void(const v1::DumpResponse&)> deliver;
};

// Thread-safe.
class ModelTask : public ApiObject {
 public:
  static constexpr HandleKind kKind{"task", Code::kUnknownTask};

  // All inputs and outputs must have item shapes. `batch` counts only as CreateTaskRequest says.
  ModelTask(std::shared_ptr<Model> model, int64_t batch);

  Model& model() const { return *model_; }

  // Both take an argument for each input and each output. Only Run() dumps.
  std::unique_ptr<JobFuture> Start(std::span<Argument> arguments, const JobOptions& options);
  void Run(std::span<Argument> arguments, JobOptions options);

  // Null for none.
  void SetDump(std::shared_ptr<const DumpPlan> plan);
  v1::ProfileResponse Profile() const { return task_->Profile(); }
  // As the latest job collected left it.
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
  std::vector<Port> ports_;  // the inputs, then the outputs

  Mutex mutex_;
  std::shared_ptr<const DumpPlan> dump_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
