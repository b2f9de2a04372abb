// Runs calls one after another on a pool of threads.
#pragma once

#include <deque>
#include <functional>

#include "server/services.h"

namespace npud {

// Posted calls still run after the queue is destroyed. Only one thread at a time may post.
class SerialQueue {
 public:
  using Call = std::move_only_function<void()>;

  explicit SerialQueue(PostBlocking post) : post_(std::move(post)) {}

  // `call` must not throw.
  void Post(Call call) {
    if (const auto backlog = backlog_.lock(); backlog && backlog->TryAdd(call)) return;
    const auto backlog = std::make_shared<Backlog>();
    backlog->TryAdd(call);
    backlog_ = backlog;
    post_([backlog] {
      while (Call next = backlog->Take()) next();
    });
  }

 private:
  // A backlog belongs to the thread that runs its calls, and closes when that finds it empty.
  class Backlog {
   public:
    bool TryAdd(Call& call) {
      const Lock lock(mutex_);
      if (!closed_) calls_.push_back(std::move(call));
      return !closed_;
    }

    Call Take() {
      const Lock lock(mutex_);
      closed_ = calls_.empty();
      if (closed_) return {};
      Call next = std::move(calls_.front());
      calls_.pop_front();
      return next;
    }

   private:
    Mutex mutex_;
    std::deque<Call> calls_ NPUD_GUARDED_BY(mutex_);
    bool closed_ NPUD_GUARDED_BY(mutex_) = false;
  };

  const PostBlocking post_;
  std::weak_ptr<Backlog> backlog_;
};

}  // namespace npud
