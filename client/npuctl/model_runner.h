// Loads a model into the daemon with its inputs, for the subcommands that run it.
#pragma once

#include "client/core/model.h"
#include "client/npuctl/commands.h"
#include "client/npuctl/data_files.h"

namespace npud::npuctl {

class ModelRunner {
 public:
  ModelRunner(const RunOptions& options, bool default_to_zeros);

  // Runs the model once. The outputs come in the reply, so their shapes need not be known.
  v1::session::Finished Run(bool profile = false);
  v1::ProfileResponse Profile();

  // Returns arguments for a job like a vendor program's: the inputs, then new buffers for outputs
  // shaped as in `sample`. `sample` must outlive the result.
  std::vector<client::Argument> NewArguments(const v1::session::Finished& sample);
  size_t input_count() const { return inputs_.size(); }
  client::Task& task() { return *task_; }
  const ModelInfo& info() const { return model_->info(); }

 private:
  client::Buffer Allocate(size_t size);

  std::shared_ptr<client::Connection> connection_;
  std::shared_ptr<client::Model> model_;
  std::shared_ptr<client::Task> task_;
  std::vector<Data> inputs_;  // Their bytes have been moved to `buffers_`.
  std::vector<client::Buffer> buffers_;
  uint32_t device_;
};

}  // namespace npud::npuctl
