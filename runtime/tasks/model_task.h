// Declares the task that runs a model.
#pragma once

#include "runtime/models/model_store.h"
#include "runtime/tasks/task.h"

namespace npud {

// Makes the jobs that run one model for one client, and keeps the profile and the dump of the
// latest run. It is thread-safe.
class ModelTask : public Task {
 public:
  // `batch` is only a hint, since programs often pass garbage. It applies if it is at most the
  // model's max_batch, or if a job's buffers hold exactly that many items.
  ModelTask(std::shared_ptr<const Model> model, int64_t batch)
      : model_(std::move(model)), batch_(batch) {}

  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override;

  // These return what the latest run recorded, which is nothing unless its job asked for it.
  std::vector<OperatorTime> profile() const;
  std::vector<Tensor> TakeDump();

 private:
  class Forward;

  void SetDiagnostics(std::vector<OperatorTime> profile, std::vector<Tensor> dump);

  const std::shared_ptr<const Model> model_;
  const int64_t batch_;
  std::atomic<Duration> cost_{};
  std::atomic<bool> has_diagnostics_ = false;

  mutable Mutex mutex_;
  std::vector<OperatorTime> profile_ NPUD_GUARDED_BY(mutex_);
  std::vector<Tensor> dump_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
