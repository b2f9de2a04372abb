// Declares the objects behind xmedia_cl's graph and event handles.
#pragma once

#include "client/xmedia/boundary.h"

namespace npud::xmedia {

// Tracks a submitted run, and calls its callbacks when it ends. This class is thread-safe.
class Event : public client::ApiObject {
 public:
  static constexpr client::HandleKind kKind{"event"};

  using Callback = std::function<void(int32_t status)>;

  // `complete` is called once the job has succeeded.
  Event(std::unique_ptr<client::JobFuture> job, std::function<void()> complete)
      : job_(std::move(job)), complete_(std::move(complete)) {}

  // Both return an xmedia_cl_status_e. Once the run ends, they complete its outputs and callbacks.
  int32_t Poll();
  int32_t Wait();
  // Calls `callback` when the run ends, or now if it has. Returns true if it is the first to wait.
  bool OnEnd(Callback callback);

  // Returns the error's message, which is valid once the status is FAILED.
  const std::string& failure() const { return failure_; }

 private:
  const std::unique_ptr<client::JobFuture> job_;
  const std::function<void()> complete_;
  std::atomic<int32_t> status_ = XMEDIA_CL_SUBMITTED;

  std::recursive_mutex mutex_;  // It is recursive because callbacks may query their event.
  std::string failure_;
  std::vector<Callback> callbacks_;
};

// Holds a loaded model and the buffers that are bound to it. This class is thread-safe.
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
  // An empty `type` switches profiling off, which writes the latest run's profile to a file.
  void SetProfiling(std::optional<xmedia_cl_profiling_type_e> type);

  void Process();
  std::shared_ptr<Event> Submit();

 private:
  class Run;

  struct Port {
    const TensorInfo* info;
    size_t size;  // This is the size of one item, in bytes.
    std::byte* address = nullptr;
    uint32_t batch = 1;  // Only inputs use this.
  };

  void CheckBatch(const Port& port, uint32_t batch) const;
  uint32_t Batch() const NPUD_REQUIRES(mutex_);
  std::shared_ptr<client::ModelTask> TaskFor(uint32_t batch) NPUD_REQUIRES(mutex_);

  const std::shared_ptr<client::Model> model_;
  std::string private_data_;
  const uint32_t device_;
  const uint64_t stream_ = client::NewStreamId();

  Mutex mutex_;
  std::vector<Port> ports_ NPUD_GUARDED_BY(mutex_);  // The inputs come first, then the outputs.
  std::optional<Priority> priority_ NPUD_GUARDED_BY(mutex_);
  std::optional<xmedia_cl_profiling_type_e> profiling_ NPUD_GUARDED_BY(mutex_);
  // The latest run used this task.
  std::shared_ptr<client::ModelTask> task_ NPUD_GUARDED_BY(mutex_);
  uint32_t task_batch_ NPUD_GUARDED_BY(mutex_) = 0;
  std::weak_ptr<Event> submitted_ NPUD_GUARDED_BY(mutex_);  // This is the latest submitted run.
};

}  // namespace npud::xmedia
