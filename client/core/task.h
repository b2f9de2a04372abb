// The daemon's tasks of every kind.
#pragma once

#include <functional>

#include "client/core/courier.h"

namespace npud::client {

// Thread-safe. A remote task follows its connection to the next daemon, if one goes.
class Task {
 public:
  // A request may name a model, whose handle is good only on one connection.
  using Recipe = std::function<v1::CreateTaskRequest(const std::shared_ptr<Connection>&)>;

  Task(const std::shared_ptr<Connection>& connection, Recipe recipe);
  Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request);

  // The task on the daemon that its latest job went to.
  std::shared_ptr<Courier> courier() const;

  // As Courier::Start().
  std::unique_ptr<Job> Start(const Submission& submission);
  // To its end. If a remote daemon goes meanwhile, the job goes to the next.
  void Run(const Submission& submission);

  // Of the latest run; empty unless it was profiled.
  v1::ProfileResponse Profile() const;

 private:
  std::shared_ptr<Courier> Create(const std::shared_ptr<Connection>& connection) const;
  std::shared_ptr<Courier> LiveCourier();

  const Recipe recipe_;
  std::shared_ptr<Courier> local_;  // set once, unless it is remote

  mutable Mutex mutex_;
  std::shared_ptr<Courier> remote_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
