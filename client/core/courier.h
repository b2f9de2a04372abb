// Takes the jobs of one task to one daemon: through the ring, or over the network.
#pragma once

#include "client/core/job.h"
#include "proto/messages.h"

namespace npud::client {

// Thread-safe.
class Courier : public std::enable_shared_from_this<Courier> {
 public:
  explicit Courier(Held task) : task_(std::move(task)) {}
  virtual ~Courier() = default;

  const Held& task() const { return task_; }

  // Ordinary memory among the inputs is copied now; among the outputs, by Job::Collect(). An
  // asynchronous job that would be refused is refused here.
  virtual std::unique_ptr<Job> Start(const Memory& memory, const Submission& submission) = 0;

  // Of the latest job collected, if the daemon reported any.
  std::optional<Shape> OutputShape(size_t index) const;
  void SetOutputShapes(const Repeated<v1::Tensor>& outputs);

 protected:
  // All of the request but where its operands are, unless that is in device buffers.
  void Describe(const Submission& submission, v1::ForwardRequest& request) const;
  static v1::Tensor& TensorAt(v1::ForwardRequest& request, size_t index);

 private:
  const Held task_;

  mutable Mutex shapes_mutex_;
  std::vector<Shape> shapes_ NPUD_GUARDED_BY(shapes_mutex_);
};

// An output that the daemon has put somewhere else first.
struct CopyBack {
  explicit CopyBack(const Argument& output)
      : to(output.buffer.pointer, output.buffer.size), image(output.image) {}

  // Leaves the padding of an image as it is.
  void From(std::span<const std::byte> result) const;

  std::span<std::byte> to;
  std::optional<Image> image;
};

std::shared_ptr<Courier> NewRingCourier(Held task);
// With `keeps_inputs`, a large input is not sent again while its contents stay the same.
std::shared_ptr<Courier> NewNetworkCourier(Held task, bool keeps_inputs);

}  // namespace npud::client
