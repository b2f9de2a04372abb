// A client's use of a model.
#pragma once

#include "runtime/models/model_store.h"
#include "runtime/tasks/task.h"

namespace npud {

// Thread-safe.
class ModelTask : public Task {
 public:
  // `batch` is a wish, and often garbage.
  ModelTask(std::shared_ptr<const Model> model, int64_t batch)
      : model_(std::move(model)), batch_(batch) {}

  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override;

  // Of the latest run; empty unless it asked for them.
  std::vector<OperatorTime> profile() const;
  std::vector<Tensor> TakeDump();

 private:
  class Forward;

  void Keep(std::vector<OperatorTime> profile, std::vector<Tensor> dump);

  const std::shared_ptr<const Model> model_;
  const int64_t batch_;
  std::atomic<Duration> cost_{};
  std::atomic<bool> has_diagnostics_ = false;

  mutable Mutex mutex_;
  std::vector<OperatorTime> profile_ NPUD_GUARDED_BY(mutex_);
  std::vector<Tensor> dump_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
