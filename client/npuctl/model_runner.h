// A model in the daemon, with its inputs in place.
#pragma once

#include "client/core/model.h"
#include "client/npuctl/commands.h"
#include "client/npuctl/data_files.h"

namespace npud::npuctl {

class ModelRunner {
 public:
  ModelRunner(const RunOptions& options, bool zeros_will_do);

  // The outputs come with the answer, whatever their shapes.
  v1::session::Finished Run(bool profile = false);
  v1::ProfileResponse Profile();

  // For jobs that go the way of a vendor program's: the inputs, then new buffers for outputs like
  // those of `sample`. That must outlive them.
  std::vector<client::Argument> NewArguments(const v1::session::Finished& sample);
  size_t input_count() const { return inputs_.size(); }
  client::Task& task() { return *task_; }
  const ModelInfo& info() const { return model_->info(); }

 private:
  client::Buffer Allocate(size_t size);

  std::shared_ptr<client::Connection> connection_;
  std::shared_ptr<client::Model> model_;
  std::shared_ptr<client::Task> task_;
  std::vector<Data> inputs_;  // without their bytes, which are in `buffers_`
  std::vector<client::Buffer> buffers_;
  uint32_t device_;
};

}  // namespace npud::npuctl
