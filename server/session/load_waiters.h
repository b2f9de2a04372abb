// Holds the requests of one session that wait for a device's load to fall.
#pragma once

#include <map>

#include "server/session/reply.h"

namespace npud {

// Each request is answered exactly once. This class is not thread-safe.
class LoadWaiters {
 public:
  // This may be called on any thread, under the scheduler's lock.
  using Send = std::function<void(uint64_t id, SessionReply)>;

  LoadWaiters(Scheduler& scheduler, Send send) : scheduler_(scheduler), send_(std::move(send)) {}

  // Throws kUnknownDevice.
  void Add(uint64_t id, const v1::session::WaitForLoad& request);
  // Answers the request with kDeadline, unless it has had its answer.
  void Cancel(uint64_t id);
  // Drops all requests without an answer.
  void Clear() { waiters_.clear(); }

 private:
  struct Waiter {
    std::shared_ptr<std::atomic<bool>> answered;
    Scheduler::Registration watching;
  };

  Scheduler& scheduler_;
  const Send send_;
  std::map<uint64_t, Waiter> waiters_;
};

}  // namespace npud
