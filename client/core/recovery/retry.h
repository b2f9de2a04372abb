// The way from a task to whichever daemon is there, and the rules for sending a job again.
#pragma once

#include <functional>

#include "client/core/transport/job_transport.h"

namespace npud::client {

// What has become of one job so far.
class Journey {
 public:
  explicit Journey(const JobOptions& options);

  // Notes that a daemon has gone with `attempt`, which is null if it was not sent. Throws unless
  // the job may go to the next.
  void Lose(JobAttempt* attempt, const Submission& submission);

  Time deadline() const { return deadline_; }

  Timing timing;  // once Route::Send() has collected it

 private:
  Time deadline_ = kNever;
  int daemons_ = 0;
  bool has_started_ = false;
};

// Thread-safe.
class Route {
 public:
  // A request may name a model, whose handle is good only on one connection.
  using RequestBuilder = std::function<v1::CreateTaskRequest(const std::shared_ptr<Connection>&)>;
  enum Stay : uint8_t { kUntilSent, kUntilAdmitted, kUntilCollected };

  Route(const std::shared_ptr<Connection>& connection, RequestBuilder recipe);

  std::shared_ptr<JobTransport> transport() const;
  const LatestShapes& shapes() const { return *shapes_; }

  // To one daemon after another, as far as the journey allows.
  std::unique_ptr<JobAttempt> Send(Submission submission, Journey& journey, Stay stay);

 private:
  std::shared_ptr<JobTransport> Create(const std::shared_ptr<Connection>& connection) const;
  std::shared_ptr<JobTransport> LiveCourier(Time end);

  const RequestBuilder recipe_;
  const std::shared_ptr<LatestShapes> shapes_ = std::make_shared<LatestShapes>();

  mutable Mutex mutex_;
  std::shared_ptr<JobTransport> transport_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
