#include "client/core/recovery/retrying_job.h"

#include "client/core/core.h"

namespace npud::client {
namespace {

class RepeatableJob : public JobFuture {
 public:
  RepeatableJob(const std::shared_ptr<Route>& route, const Submission& submission,
                const Journey& journey, std::unique_ptr<JobAttempt> first)
      : route_(route),
        input_count_(submission.input_count),
        options_(submission.options),
        journey_(journey),
        arguments_(submission.arguments.begin(), submission.arguments.end()),
        first_(std::move(first)),
        latest_(first_) {
    options_.asynchronous = false;  // having been admitted once, it waits for room
    for (size_t i = 0; i < arguments_.size(); ++i) {
      Argument& argument = arguments_[i];
      if (!argument.shape.empty())
        argument.shape = shapes_.emplace_back(argument.shape.begin(), argument.shape.end());
      if (const auto copy = i < input_count_ ? first_->CopyOfInput(i) : std::span<std::byte>();
          !copy.empty()) {
        argument.buffer = {0, copy.data(), copy.size()};
      } else if (auto block = Core::Get().memory().Pin(argument.buffer.pointer)) {
        blocks_.push_back(block);
      }
    }
  }

  bool ended() override { return Advance(/*wait=*/false); }
  void Wait() override { Advance(/*wait=*/true); }

  Timing Collect() override {
    Wait();
    const Lock lock(mutex_);
    if (error_) throw Error(*error_);
    return timing_;
  }

 private:
  // Only collecting an attempt shows whether it is the last.
  bool Advance(bool wait) {
    for (;;) {
      std::shared_ptr<JobAttempt> attempt;
      {
        const Lock lock(mutex_);
        if (!latest_) return true;
        if (!missed_since_) attempt = latest_;
      }
      if (attempt && !HasEnded(*attempt, wait)) return false;
      const Lock lock(mutex_);
      try {
        if (attempt && attempt == latest_ && !missed_since_) CollectLatest();
        if (latest_ && missed_since_ && !Repeat(wait)) return false;
      } catch (const Error& error) {
        error_ = error;
        End();
      }
    }
  }

  static bool HasEnded(JobAttempt& attempt, bool wait) try {
    if (wait) attempt.Wait();
    return wait || attempt.ended();
  } catch (const Error&) {
    return true;
  }

  void CollectLatest() NPUD_REQUIRES(mutex_) {
    try {
      timing_ = latest_->Collect();
      return End();
    } catch (const Error& error) {
      if (error.code() != Code::kUnavailable) throw;
    }
    journey_.Lose(latest_.get(), {arguments_, input_count_, options_});
    missed_since_ = Clock::now();
  }

  // False if it would have to wait for a daemon, and may not.
  bool Repeat(bool wait) NPUD_REQUIRES(mutex_) {
    const std::shared_ptr<Route> route = route_.lock();
    const std::vector<std::shared_ptr<const MappedBlock>> blocks = LockBlocks();
    if (!route || std::ranges::count(blocks, nullptr) > 0) {
      throw Error(Code::kUnavailable,
                  "the daemon has gone, and the job cannot be sent again, since its task or a "
                  "buffer has been released");
    }
    const std::shared_ptr<Connection> connection =
        wait ? nullptr : Core::Get().TryConnect(*missed_since_);
    if (!wait && !connection) return false;
    latest_ = route->Send({arguments_, input_count_, options_}, journey_, Route::kUntilSent);
    missed_since_.reset();
    return true;
  }

  std::vector<std::shared_ptr<const MappedBlock>> LockBlocks() const {
    std::vector<std::shared_ptr<const MappedBlock>> blocks(blocks_.size());
    std::ranges::transform(blocks_, blocks.begin(),
                   [](auto& block) { return block.lock(); });
    return blocks;
  }

  void End() NPUD_REQUIRES(mutex_) { first_ = latest_ = nullptr; }

  const std::weak_ptr<Route> route_;
  const size_t input_count_;
  JobOptions options_;
  std::vector<Shape> shapes_;
  std::vector<std::weak_ptr<const MappedBlock>> blocks_;

  Mutex mutex_;
  Journey journey_ NPUD_GUARDED_BY(mutex_);
  std::vector<Argument> arguments_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<JobAttempt> first_ NPUD_GUARDED_BY(mutex_);   // which has the copies of the inputs
  std::shared_ptr<JobAttempt> latest_ NPUD_GUARDED_BY(mutex_);  // null once the job has ended
  std::optional<Time> missed_since_ NPUD_GUARDED_BY(mutex_);
  std::optional<Error> error_ NPUD_GUARDED_BY(mutex_);
  Timing timing_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace

std::unique_ptr<JobFuture> NewRepeatableJob(const std::shared_ptr<Route>& route,
                                      const Submission& submission, const Journey& journey,
                                      std::unique_ptr<JobAttempt> first) {
  return std::make_unique<RepeatableJob>(route, submission, journey, std::move(first));
}

}  // namespace npud::client
