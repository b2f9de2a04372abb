// Runs functions in order on a thread that lasts as long as its owner.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "proto/base/mutex.h"

namespace npud {

// The thread has the priority of the one that made this object. Functions that have not begun when
// the object is destroyed are dropped.
class BackgroundThread {
 public:
  // `work` must not throw. This is thread-safe.
  void Post(std::move_only_function<void()> work) {
    const Lock lock(mutex_);
    queue_.push_back(std::move(work));
    posted_.notify_one();
  }

 private:
  std::move_only_function<void()> Take(const std::stop_token& stop) {
    const Lock lock(mutex_);
    posted_.wait(mutex_, stop, [this]() NPUD_REQUIRES(mutex_) { return !queue_.empty(); });
    if (stop.stop_requested()) return {};
    std::move_only_function<void()> next = std::move(queue_.front());
    queue_.pop_front();
    return next;
  }

  Mutex mutex_;
  std::deque<std::move_only_function<void()>> queue_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any posted_;
  std::jthread thread_{[this](const std::stop_token& stop) {
    while (auto work = Take(stop)) work();
  }};
};

}  // namespace npud
