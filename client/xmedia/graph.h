// A loaded model of xmedia_cl, with the buffers that are bound to it.
#pragma once

#include "client/xmedia/boundary.h"

namespace npud::xmedia {

// A run that has been submitted. Thread-safe.
class Event : public client::ApiObject {
 public:
  static constexpr client::HandleKind kKind{"event"};

  using Callback = std::function<void(int32_t status)>;

  // `complete` is called once the job has succeeded.
  Event(std::unique_ptr<client::JobFuture> job, std::function<void()> complete)
      : job_(std::move(job)), complete_(std::move(complete)) {}

  // A xmedia_cl_status_e. These complete the outputs and call the callbacks, if the run has ended.
  int32_t Poll();
  int32_t Wait();
  // Says whether the callback has been kept for later, and is the first such.
  bool OnEnd(Callback callback);

  // Once the status is FAILED.
  const std::string& failure() const { return failure_; }

 private:
  const std::unique_ptr<client::JobFuture> job_;
  const std::function<void()> complete_;
  std::atomic<int32_t> status_ = XMEDIA_CL_SUBMITTED;

  std::recursive_mutex mutex_;  // callbacks may ask about their event
  std::string failure_;
  std::vector<Callback> callbacks_;
};

// Thread-safe.
class Graph : public client::ApiObject {
 public:
  static constexpr client::HandleKind kKind{"graph"};

  Graph(std::span<const std::byte> file, uint32_t device);

  const ModelInfo& info() const { return model_->info(); }
  std::string& private_data() { return private_data_; }

  void Describe(bool inputs, xmedia_cl_tensor_info_inout& description);
  void Bind(const xmedia_cl_tensor_info_inout* inputs, const xmedia_cl_tensor_info_inout* outputs);
  void SetBatch(uint32_t input, uint32_t batch);
  void SetPriority(Priority priority);
  // To switch it off writes the profile.
  void SetProfiling(std::optional<xmedia_cl_profiling_type_e> type);

  void Process();
  std::shared_ptr<Event> Submit();

 private:
  class Run;

  struct Port {
    const TensorInfo* info;
    size_t size;  // of one item
    std::byte* address = nullptr;
    uint32_t batch = 1;  // of an input
  };

  void CheckBatch(const Port& port, uint32_t batch) const;
  uint32_t Batch() const NPUD_REQUIRES(mutex_);
  std::shared_ptr<client::ModelTask> TaskFor(uint32_t batch) NPUD_REQUIRES(mutex_);

  const std::shared_ptr<client::Model> model_;
  std::string private_data_;
  const uint32_t device_;
  const uint64_t stream_ = client::NewStreamId();

  Mutex mutex_;
  std::vector<Port> ports_ NPUD_GUARDED_BY(mutex_);  // the inputs, then the outputs
  std::optional<Priority> priority_ NPUD_GUARDED_BY(mutex_);
  std::optional<xmedia_cl_profiling_type_e> profiling_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<client::ModelTask> task_ NPUD_GUARDED_BY(mutex_);  // of the latest run
  uint32_t task_batch_ NPUD_GUARDED_BY(mutex_) = 0;
  std::weak_ptr<Event> submitted_ NPUD_GUARDED_BY(mutex_);  // the latest
};

}  // namespace npud::xmedia
