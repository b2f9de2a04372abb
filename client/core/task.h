// Declares the client's end of a task, which sends jobs to whichever daemon is running.
#pragma once

#include <functional>

#include "client/core/transport/job_transport.h"

namespace npud::client {

// Says how long a job may wait for the next daemon.
struct ReconnectWait {
  Time deadline = kNever;
  // If this is set, the caller is polling and must not block. It has missed the daemon since then.
  std::optional<Time> polling_since;
};

// Submits the jobs of one task. If the daemon goes, the task is created again on the next one, and
// the jobs that are safe to repeat are sent again. This class is thread-safe.
class Task : public std::enable_shared_from_this<Task> {
 public:
  // Builds the request that creates the task. It is called for each connection, because a model's
  // handle is valid on only one.
  using RequestBuilder = std::function<v1::CreateTaskRequest(const std::shared_ptr<Connection>&)>;
  // Creates the task on the next daemon. It returns null only to a polling caller, while no daemon
  // has come.
  using Recreate = std::function<std::shared_ptr<JobTransport>(const ReconnectWait&)>;

  static std::shared_ptr<Task> Create(const std::shared_ptr<Connection>& connection,
                                      const RequestBuilder& build_request);
  static std::shared_ptr<Task> Create(const std::shared_ptr<Connection>& connection,
                                      const v1::CreateTaskRequest& request);
  Task(std::shared_ptr<JobTransport> transport, Recreate recreate)
      : recreate_(std::move(recreate)), transport_(std::move(transport)) {}

  // Submits a job, and returns once the daemon has admitted it. Throws if it is refused. Nothing
  // that `submission` points to need outlive the call, except its buffers.
  std::unique_ptr<JobFuture> Start(const Submission& submission);
  // Runs a job to its end. Throws its error.
  Timing Run(const Submission& submission);

  // Returns the transport to the daemon that the latest job went to.
  std::shared_ptr<JobTransport> transport() const;
  // Returns the shape of an output of the latest collected job, if the daemon reported it.
  std::optional<Shape> OutputShape(size_t index) const { return transport()->shapes()->Get(index); }
  // Returns the profile of the latest run, which is empty unless that run was profiled.
  v1::ProfileResponse Profile() const;

 private:
  class AsyncJob;

  std::shared_ptr<JobTransport> LiveTransport(const ReconnectWait& wait);

  const Recreate recreate_;

  mutable Mutex mutex_;
  std::shared_ptr<JobTransport> transport_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
