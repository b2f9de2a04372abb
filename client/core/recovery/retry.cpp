#include "client/core/recovery/retry.h"

#include "client/core/core.h"

namespace npud::client {
namespace {

using std::chrono::microseconds;

bool WritesOverItsInput(JobAttempt& attempt, const Submission& submission) {
  const auto bytes = [](const Argument& each) {
    return std::span(each.buffer.pointer, each.device_block == 0 ? each.buffer.size : 0);
  };
  for (size_t i = 0; attempt.writes_in_place() && i < submission.input_count; ++i) {
    for (const Argument& output : submission.arguments.subspan(submission.input_count)) {
      if (attempt.CopyOfInput(i).empty() && Overlap(bytes(submission.arguments[i]), bytes(output)))
        return true;
    }
  }
  return false;
}

// A remote link knows at no cost; a local one is found dead by the job that is sent on it.
bool TakesJobs(Connection& connection) {
  return connection.remote() ? connection.channel().usable() : !connection.channel().given_up();
}

}  // namespace

Journey::Journey(const JobOptions& options) {
  constexpr uint64_t kAsGoodAsNever = uint64_t{1} << 44U;
  if (options.deadline_us != 0 && options.deadline_us < kAsGoodAsNever)
    deadline_ = Clock::now() + microseconds(options.deadline_us);
}

void Journey::Lose(JobAttempt* attempt, const Submission& submission) {
  const auto refuse = [](std::string_view why) {
    throw Error(Code::kUnavailable, "the daemon has gone, and {}", why);
  };
  if (submission.options.bound != nullptr) throw DeviceMemoryLost();
  if (++daemons_ == kMaxDaemons) refuse("so have those after it; submit the job again");
  if (attempt == nullptr || !attempt->may_have_started()) return;
  if (submission.options.place.stream != 0) refuse("the stream's jobs with it; launch them again");
  if (WritesOverItsInput(*attempt, submission))
    refuse(
        "the job may have written over its own input; fill that again, and submit the job again");
  // It may be what ends them.
  if (std::exchange(has_started_, true))
    refuse("this is the second that went during the job, so it is not sent again");
}

Route::Route(const std::shared_ptr<Connection>& connection, RequestBuilder recipe)
    : recipe_(std::move(recipe)), transport_(Create(connection)) {}

std::shared_ptr<JobTransport> Route::transport() const {
  const Lock lock(mutex_);
  return transport_;
}

std::unique_ptr<JobAttempt> Route::Send(Submission submission, Journey& journey, Stay stay) {
  for (;;) {
    const std::shared_ptr<JobTransport> live = LiveCourier(journey.deadline());
    if (journey.deadline() != kNever) {
      const auto left = std::chrono::ceil<microseconds>(journey.deadline() - Clock::now());
      submission.options.deadline_us = std::max<int64_t>(left.count(), 1);
    }
    std::unique_ptr<JobAttempt> attempt;
    try {
      attempt = live->Start(Core::Get().memory(), submission);
      if (stay == kUntilAdmitted) attempt->AwaitAdmission();
      if (stay == kUntilCollected) journey.timing = attempt->Collect();
      return attempt;
    } catch (const Error& error) {
      if (!DaemonHasGone(error, live->connection())) throw;
    }
    journey.Lose(attempt.get(), submission);
  }
}

std::shared_ptr<JobTransport> Route::Create(const std::shared_ptr<Connection>& connection) const {
  return WithReconnect(connection, [this](const auto& live) {
    Channel::Request request;
    *request.mutable_create_task() = recipe_(live);
    const bool multiplies = request.create_task().has_mat_mul();
    DaemonHandle task(live, live->channel().Call(std::move(request)).response.task().task());
    return live->remote() ? NewNetworkTransport(std::move(task), shapes_, multiplies)
                          : NewRingTransport(std::move(task), shapes_);
  });
}

std::shared_ptr<JobTransport> Route::LiveCourier(Time end) {
  if (std::shared_ptr<JobTransport> latest = transport(); TakesJobs(latest->connection())) return latest;
  const std::shared_ptr<Connection> connection = Core::Get().Connect(end);
  const Lock lock(mutex_);
  if (!TakesJobs(transport_->connection())) transport_ = Create(connection);
  return transport_;
}

}  // namespace npud::client
