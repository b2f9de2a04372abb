// Slows down the callers whose jobs keep crashing their workers.
#pragma once

#include <deque>
#include <map>

#include "proto/base/mutex.h"
#include "runtime/scheduler/job.h"

namespace npud {

// Holds back the failures of such jobs. That takes no core and delays no other job, but a caller
// can have only so many jobs open, and so can start only as many workers. It is thread-safe.
class CrashThrottle {
 public:
  // Calls the job's `done`, either now or, if the outcome is throttled, in a later Release().
  void Deliver(const std::shared_ptr<Job>& job, Outcome outcome) {
    if (outcome.throttled) {
      const Lock lock(mutex_);
      if (!job->account->closed.stop_requested()) {
        held_[job->client].emplace_back(job, std::move(outcome));
        return;
      }
    }
    job->done(std::move(outcome));
  }

  // Delivers all the failures of closed clients. With `one_each`, it also delivers one of each
  // other.
  void Release(bool one_each) {
    std::vector<Held> released;
    {
      const Lock lock(mutex_);
      for (auto& [client, held] : held_) {
        const bool closed = held.front().first->account->closed.stop_requested();
        for (size_t count = closed ? held.size() : size_t{one_each}; count > 0; --count) {
          released.push_back(std::move(held.front()));
          held.pop_front();
        }
      }
      std::erase_if(held_, [](const auto& each) { return each.second.empty(); });
    }
    for (auto& [job, outcome] : released) job->done(std::move(outcome));
  }

 private:
  using Held = std::pair<std::shared_ptr<Job>, Outcome>;

  Mutex mutex_;
  std::map<ClientId, std::deque<Held>> held_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
