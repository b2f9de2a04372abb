#include "server/session/load_waiters.h"

namespace npud {

void LoadWaiters::Add(uint64_t id, const v1::session::WaitForLoad& request) {
  scheduler_.CheckDevice(request.device());
  std::erase_if(waiters_, [](const auto& waiter) { return waiter.second.answered->load(); });
  const auto answered = std::make_shared<std::atomic<bool>>();
  const auto watch = [this, id, request, answered](size_t device, const Load& load) {
    if (device == request.device() && load.rate() < request.below_rate() &&
        !answered->exchange(true))
      send_(id, {});
  };
  waiters_[id] = {answered, scheduler_.WatchLoad(watch)};
}

void LoadWaiters::Cancel(uint64_t id) {
  const auto waiter = waiters_.extract(id);
  if (!waiter || waiter.mapped().answered->exchange(true)) return;
  send_(id, SessionReply::Failure(
                Error(Code::kDeadline, "the load did not fall far enough within the timeout")));
}

}  // namespace npud
