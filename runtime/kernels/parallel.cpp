#include "runtime/kernels/parallel.h"

#include <condition_variable>
#include <deque>
#include <thread>
#include <vector>

#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/base/posix.h"
#include "runtime/host/machine.h"

namespace npud {
namespace {

// Holds the state of one ParallelFor(). A helper thread that comes late finds no part left, so the
// caller never waits for one to wake.
class Loop {
 public:
  Loop(uint32_t count, uint32_t threads, const std::function<void(uint32_t)>& part,
       std::stop_token stop_token)
      : count_(count), shares_(threads), part_(part), abandon_(std::move(stop_token)) {}

  // Each thread starts on a share of its own, whose data its caches may hold from the last loop.
  void Work(bool helper) {
    const auto start = [this](uint64_t share) { return count_ * share / shares_.size(); };
    const size_t own = helper ? ++helpers_ : 0;
    for (size_t i = 0; i < shares_.size(); ++i) {
      const size_t share = (own + i) % shares_.size();
      for (uint64_t index = 0; (index = start(share) + shares_[share].taken++) < start(share + 1);)
        Do(static_cast<uint32_t>(index));
    }
  }

  void Finish() {
    if (!SpinUntil(std::chrono::microseconds(200), [this] { return done_ == count_; })) {
      caller_asleep_ = true;
      for (uint32_t done = done_; done != count_; done = done_)
        FutexWait(done_, done, std::chrono::hours(1));
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<uint32_t> taken = 0;
  };

  void Do(uint32_t index) {
    try {
      if (abandon_.stop_requested()) throw Error(Code::kCancelled, "the client has gone");
      part_(index);
    } catch (const std::exception&) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    if (++done_ == count_ && caller_asleep_) FutexWake(done_);
  }

  const uint32_t count_;
  std::vector<Share> shares_;
  const std::function<void(uint32_t)>& part_;
  const std::stop_token abandon_;
  std::atomic<uint32_t> helpers_ = 0;
  std::atomic<uint32_t> done_ = 0;
  std::atomic<bool> caller_asleep_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

// Keeps the helper threads of one priority, and starts more as they are needed.
class HelperPool {
 public:
  void Enqueue(const std::shared_ptr<Loop>& loop, uint32_t helpers, Priority priority) {
    {
      const Lock lock(mutex_);
      for (reserved_ += helpers; threads_ < reserved_; ++threads_)
        std::thread([this, priority] { Help(priority); }).detach();
      queue_.insert(queue_.end(), helpers, loop);
      wanted_ = true;
    }
    for (uint32_t i = 0; i < helpers; ++i) work_available_.notify_one();
  }

  void Release(const std::shared_ptr<Loop>& loop, uint32_t helpers) {
    const Lock lock(mutex_);
    reserved_ -= helpers;
    std::erase(queue_, loop);
    wanted_ = !queue_.empty();
  }

 private:
  [[noreturn]] void Help(Priority priority) {
    SetThreadPriority(priority);
    for (;;) {
      NextLoop()->Work(/*helper=*/true);
      // Loops come in bursts, and an idle core is slow to wake, so a normal helper spins briefly.
      const Time end = Clock::now() + std::chrono::microseconds(200);
      while (priority == Priority::kNormal && !wanted_ && Clock::now() < end)
        std::this_thread::yield();
    }
  }

  std::shared_ptr<Loop> NextLoop() {
    const Lock lock(mutex_);
    while (queue_.empty()) work_available_.wait(mutex_);
    std::shared_ptr<Loop> loop = std::move(queue_.front());
    queue_.pop_front();
    wanted_ = !queue_.empty();
    return loop;
  }

  Mutex mutex_;
  std::deque<std::shared_ptr<Loop>> queue_ NPUD_GUARDED_BY(mutex_);
  uint32_t reserved_ NPUD_GUARDED_BY(mutex_) = 0;
  uint32_t threads_ NPUD_GUARDED_BY(mutex_) = 0;
  std::condition_variable_any work_available_;
  std::atomic<bool> wanted_ = false;  // This mirrors !queue_.empty(), for reading without the lock.
};

}  // namespace

void ParallelFor(const Lease& lease, uint32_t count, const std::function<void(uint32_t)>& part) {
  // The pools are never destroyed, since their threads last as long as the process.
  static auto& pools = *new PerPriority<HelperPool>;
  const uint32_t helpers = std::min(lease.cores, std::max(count, 1U)) - 1;
  const auto loop = std::make_shared<Loop>(count, helpers + 1, part, lease.stop_token);
  if (helpers > 0) pools[lease.priority].Enqueue(loop, helpers, lease.priority);
  loop->Work(/*helper=*/false);
  if (helpers > 0) pools[lease.priority].Release(loop, helpers);
  loop->Finish();
}

}  // namespace npud
