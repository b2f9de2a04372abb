// Declares the transports that carry jobs through the ring or over the network.
#pragma once

#include "client/core/job.h"
#include "proto/messages.h"

namespace npud::client {

// Holds the output shapes of a task's latest collected job. This class is thread-safe.
class LatestShapes {
 public:
  // Returns nothing if the daemon has reported no shape for that output.
  std::optional<Shape> Get(size_t index) const;
  void Set(const Repeated<v1::Tensor>& outputs);

 private:
  mutable Mutex mutex_;
  std::vector<Shape> shapes_ NPUD_GUARDED_BY(mutex_);
};

// Represents one attempt to run a job, on one daemon.
class JobAttempt : public JobFuture {
 public:
  // Blocks until the daemon has admitted the job. Throws if the job is refused.
  virtual void AwaitAdmission() = 0;

  // The next three calls help to retry the job after its daemon has gone.
  virtual bool may_have_started() const = 0;
  // Returns whether the daemon writes to the outputs directly, before Collect() is called.
  virtual bool writes_in_place() const = 0;
  // Returns the copy of an input that was sent, or an empty span if the input is read in place.
  // Only an asynchronous job is sure to keep such copies.
  virtual std::span<std::byte> CopyOfInput(size_t index) = 0;
};

// Takes the jobs of one task to one daemon. This class is thread-safe.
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
  // Sends a job. Inputs in ordinary memory are copied now, and such outputs by Collect().
  virtual std::unique_ptr<JobAttempt> Start(const BlockTable& memory,
                                            const Submission& submission) = 0;

 protected:
  // Fills in `request`, except for the locations of operands that are not in device buffers.
  void Describe(const Submission& submission, v1::ForwardRequest& request) const;
  static v1::Tensor& TensorAt(v1::ForwardRequest& request, size_t index);

 private:
  const DaemonHandle task_;
  const std::shared_ptr<LatestShapes> shapes_;
};

// Copies a result from a staging block or a reply into the program's output buffer.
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
