// The daemon's tasks of every kind.
#pragma once

#include "client/core/recovery/retry.h"

namespace npud::client {

// Thread-safe. If the daemon goes, the task and those of its jobs that are safe to repeat go to the
// next.
class Task {
 public:
  using RequestBuilder = Route::RequestBuilder;

  Task(const std::shared_ptr<Connection>& connection, RequestBuilder recipe);
  Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request);

  // The task on the daemon that its latest job went to.
  std::shared_ptr<JobTransport> transport() const { return route_->transport(); }

  // For an asynchronous job, as JobTransport::Start(). One that would be refused is refused here.
  std::unique_ptr<JobFuture> Start(const Submission& submission);
  // To its end.
  Timing Run(const Submission& submission);

  // Of the latest job collected, if the daemon reported any.
  std::optional<Shape> OutputShape(size_t index) const { return route_->shapes().Get(index); }
  // Of the latest run; empty unless it was profiled.
  v1::ProfileResponse Profile() const;

 private:
  const std::shared_ptr<Route> route_;
};

}  // namespace npud::client
