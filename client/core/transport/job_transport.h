// Takes the jobs of one task to one daemon: through the ring, or over the network.
#pragma once

#include "client/core/job.h"
#include "proto/messages.h"

namespace npud::client {

// The output shapes of a task's latest job that was collected. Thread-safe.
class LatestShapes {
 public:
  // If the daemon reported any.
  std::optional<Shape> Get(size_t index) const;
  void Set(const Repeated<v1::Tensor>& outputs);

 private:
  mutable Mutex mutex_;
  std::vector<Shape> shapes_ NPUD_GUARDED_BY(mutex_);
};

// A job on one daemon.
class JobAttempt : public JobFuture {
 public:
  // Throws if the job is refused.
  virtual void AwaitAdmission() = 0;

  // These are for after its daemon has gone.
  virtual bool may_have_started() const = 0;
  // Whether the daemon writes to outputs itself, and not only Collect().
  virtual bool writes_in_place() const = 0;
  // An input as it was sent, unless it was read where it lies. An asynchronous job keeps these.
  virtual std::span<std::byte> CopyOfInput(size_t index) = 0;
};

// Thread-safe.
class JobTransport : public std::enable_shared_from_this<JobTransport> {
 public:
  JobTransport(DaemonHandle task, std::shared_ptr<LatestShapes> shapes)
      : task_(std::move(task)), shapes_(std::move(shapes)) {}
  virtual ~JobTransport() = default;

  const DaemonHandle& task() const { return task_; }
  Connection& connection() const { return *task_.connection(); }
  const std::shared_ptr<LatestShapes>& shapes() const { return shapes_; }

  // Returns false if the daemon is known to have gone or to be stopping. It makes no system call.
  virtual bool TakesJobs() const = 0;
  // Ordinary memory among the inputs is copied now; among the outputs, by JobFuture::Collect().
  virtual std::unique_ptr<JobAttempt> Start(const BlockTable& memory,
                                            const Submission& submission) = 0;

 protected:
  // All of the request but where its operands are, unless that is in device buffers.
  void Describe(const Submission& submission, v1::ForwardRequest& request) const;
  static v1::Tensor& TensorAt(v1::ForwardRequest& request, size_t index);

 private:
  const DaemonHandle task_;
  const std::shared_ptr<LatestShapes> shapes_;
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

std::shared_ptr<JobTransport> NewRingTransport(DaemonHandle task,
                                               std::shared_ptr<LatestShapes> shapes);
// With `keeps_inputs`, a large input is not sent again while its contents stay the same.
std::shared_ptr<JobTransport> NewNetworkTransport(DaemonHandle task,
                                                  std::shared_ptr<LatestShapes> shapes,
                                                  bool keeps_inputs);

}  // namespace npud::client
