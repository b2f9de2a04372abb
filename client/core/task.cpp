#include "client/core/task.h"

#include "client/core/recovery/retrying_job.h"

namespace npud::client {

Task::Task(const std::shared_ptr<Connection>& connection, RequestBuilder recipe)
    : route_(std::make_shared<Route>(connection, std::move(recipe))) {}

Task::Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request)
    : Task(connection, [request](const auto&) { return request; }) {}

std::unique_ptr<JobFuture> Task::Start(const Submission& submission) {
  Journey journey(submission.options);
  std::unique_ptr<JobAttempt> attempt = route_->Send(submission, journey, Route::kUntilAdmitted);
  if (submission.options.place.stream != 0) return attempt;
  return NewRepeatableJob(route_, submission, journey, std::move(attempt));
}

Timing Task::Run(const Submission& submission) {
  Journey journey(submission.options);
  route_->Send(submission, journey, Route::kUntilCollected);
  return journey.timing;
}

v1::ProfileResponse Task::Profile() const {
  const std::shared_ptr<JobTransport> latest = transport();
  Channel::Request request;
  request.mutable_profile()->set_task(latest->task().handle());
  return latest->connection().channel().Call(std::move(request)).response.profile();
}

}  // namespace npud::client
