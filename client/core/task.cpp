#include "client/core/task.h"

#include "client/core/core.h"

namespace npud::client {
namespace {

// A job has no effect outside its reply, so one that a remote daemon did not answer can be
// repeated.
template <typename Attempt>
auto OnceMoreIfGone(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    if (error.code() != Code::kUnavailable) throw;
  }
  return attempt();
}

}  // namespace

Task::Task(const std::shared_ptr<Connection>& connection, Recipe recipe)
    : recipe_(std::move(recipe)) {
  (connection->remote() ? remote_ : local_) = Create(connection);
}

Task::Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request)
    : Task(connection, [request](const auto&) { return request; }) {}

std::shared_ptr<Courier> Task::courier() const {
  if (local_) return local_;
  const Lock lock(mutex_);
  return remote_;
}

std::unique_ptr<Job> Task::Start(const Submission& submission) {
  const Memory& memory = Core::Get().memory();
  if (local_) return local_->Start(memory, submission);
  return OnceMoreIfGone([&] { return LiveCourier()->Start(memory, submission); });
}

void Task::Run(const Submission& submission) {
  const Memory& memory = Core::Get().memory();
  if (local_) {
    local_->Start(memory, submission)->Collect();
  } else {
    OnceMoreIfGone([&] { LiveCourier()->Start(memory, submission)->Collect(); });
  }
}

v1::ProfileResponse Task::Profile() const {
  const std::shared_ptr<Courier> latest = courier();
  Channel::Request request;
  request.mutable_profile()->set_task(latest->task().handle());
  return latest->task().connection()->channel().Call(std::move(request)).response.profile();
}

std::shared_ptr<Courier> Task::Create(const std::shared_ptr<Connection>& connection) const {
  Channel::Request request;
  *request.mutable_create_task() = recipe_(connection);
  const bool multiplies = request.create_task().has_mat_mul();
  Held task(connection, connection->channel().Call(std::move(request)).response.task().task());
  return connection->remote() ? NewNetworkCourier(std::move(task), multiplies)
                              : NewRingCourier(std::move(task));
}

std::shared_ptr<Courier> Task::LiveCourier() {
  const Lock lock(mutex_);
  if (!remote_->task().connection()->channel().usable()) remote_ = Create(Core::Get().Connect());
  return remote_;
}

}  // namespace npud::client
