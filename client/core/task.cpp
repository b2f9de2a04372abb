#include "client/core/task.h"

#include "client/core/core.h"
#include "client/core/recovery/retry.h"

namespace npud::client {
namespace {

enum class Goal : uint8_t { kAdmit, kCollect, kCollectIfEnded };

// Takes one job to one daemon after another. Blocking and asynchronous jobs share this retry loop.
class JobDriver {
 public:
  explicit JobDriver(const Submission& submission)
      : submission_(submission), deadline_(DeadlineAfter(submission.options.deadline_us)) {}

  // Returns whether the job has reached the goal, which only kCollectIfEnded may leave open.
  // `find_transport` is called each time that the job has to be sent, and works as Task::Recreate.
  template <typename FindTransport>
  bool Advance(Goal goal, const FindTransport& find_transport) {
    const bool polling = goal == Goal::kCollectIfEnded;
    for (;;) {
      try {
        if (!attempt_) {
          const auto transport = find_transport({deadline_, polling ? lost_at_ : std::nullopt});
          if (!transport) return false;
          Send(*transport);
        }
        if (polling && !attempt_->ended()) return false;
        if (goal == Goal::kAdmit) {
          attempt_->AwaitAdmission();
        } else {
          timing_ = attempt_->Collect();
        }
        return true;
      } catch (const DaemonGone&) {
        retry_.RecordLoss(attempt_.get(), submission_);
        lost_attempts_.push_back(std::move(attempt_));
        lost_at_ = Clock::now();
      }
    }
  }

  Submission& submission() { return submission_; }
  std::unique_ptr<JobAttempt>& attempt() { return attempt_; }
  const Timing& timing() const { return timing_; }

 private:
  void Send(JobTransport& transport) {
    if (deadline_ != kNever) {
      const auto left = std::chrono::ceil<std::chrono::microseconds>(deadline_ - Clock::now());
      submission_.options.deadline_us = std::max<int64_t>(left.count(), 1);
    }
    attempt_ = transport.Start(Core::Get().memory(), submission_);
  }

  Submission submission_;
  Time deadline_;
  RetryState retry_;
  std::unique_ptr<JobAttempt> attempt_;
  // These are kept because one of them may hold the only copy of an asynchronous job's inputs.
  std::vector<std::unique_ptr<JobAttempt>> lost_attempts_;
  std::optional<Time> lost_at_;
  Timing timing_;
};

}  // namespace

// Represents an admitted job whose caller has carried on. The library has no thread of its own, so
// the job is sent again only when the program polls or waits for it.
class Task::AsyncJob : public JobFuture {
 public:
  AsyncJob(std::weak_ptr<Task> task, JobDriver driver)
      : task_(std::move(task)), driver_(std::move(driver)) {
    Submission& submission = driver_->submission();
    // Having been admitted once, the job waits for room in the next daemon's queue.
    submission.options.asynchronous = false;
    arguments_.assign(submission.arguments.begin(), submission.arguments.end());
    submission.arguments = arguments_;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      Argument& argument = arguments_[i];
      if (!argument.shape.empty())
        argument.shape = shapes_.emplace_back(argument.shape.begin(), argument.shape.end());
      const std::span<std::byte> copy =
          i < submission.input_count ? driver_->attempt()->CopyOfInput(i) : std::span<std::byte>();
      if (!copy.empty()) {
        argument.buffer = {0, copy.data(), copy.size()};
      } else if (const auto block = Core::Get().memory().Pin(argument.buffer.pointer)) {
        blocks_.push_back(block);
      }
    }
  }

  bool ended() override {
    // A thread that holds the mutex may be waiting for the job, and this call must not wait too.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) Advance(Goal::kCollectIfEnded);
    return ended_;
  }

  void Wait() override {
    const std::scoped_lock lock(mutex_);
    Advance(Goal::kCollect);
  }

  Timing Collect() override {
    Wait();
    return ValueOrThrow(result_);
  }

 private:
  void Advance(Goal goal) {
    if (!driver_) return;
    std::vector<std::shared_ptr<const MappedBlock>> pinned;
    const auto find_transport = [&](const ReconnectWait& wait) {
      const std::shared_ptr<Task> task = task_.lock();
      for (const auto& block : blocks_) pinned.push_back(block.lock());
      if (!task || std::ranges::find(pinned, nullptr) != pinned.end()) {
        throw Error(Code::kUnavailable,
                    "the daemon has gone, and the job cannot be sent again, since its task or a "
                    "buffer has been released");
      }
      return task->LiveTransport(wait);
    };
    try {
      if (!driver_->Advance(goal, find_transport)) return;
      result_ = driver_->timing();
    } catch (const Error& error) {
      result_ = std::unexpected(error);
    }
    driver_.reset();
    ended_ = true;
  }

  // The job keeps neither its task nor its blocks, since the program may release them at any time.
  const std::weak_ptr<Task> task_;
  std::vector<std::weak_ptr<const MappedBlock>> blocks_;
  std::vector<Argument> arguments_;
  std::vector<Shape> shapes_;

  std::mutex mutex_;  // This guards `driver_`, and `result_` until the job has ended.
  std::optional<JobDriver> driver_;
  Result<Timing> result_;
  std::atomic<bool> ended_ = false;
};

std::shared_ptr<Task> Task::Create(const std::shared_ptr<Connection>& connection,
                                   const RequestBuilder& build_request) {
  const auto create = [build_request, shapes = std::make_shared<LatestShapes>()](
                          const std::shared_ptr<Connection>& live) {
    Channel::Request request;
    *request.mutable_create_task() = build_request(live);
    const bool keeps_inputs = request.create_task().has_mat_mul();
    DaemonHandle task(live, live->channel().Call(std::move(request)).response.task().task());
    return live->remote() ? NewNetworkTransport(std::move(task), shapes, keeps_inputs)
                          : NewRingTransport(std::move(task), shapes);
  };
  const auto recreate = [create](const ReconnectWait& wait) {
    Core& core = Core::Get();
    const std::shared_ptr<Connection> next =
        wait.polling_since ? core.TryConnect(*wait.polling_since) : core.Connect(wait.deadline);
    return next ? create(next) : nullptr;
  };
  return std::make_shared<Task>(WithReconnect(connection, create), recreate);
}

std::shared_ptr<Task> Task::Create(const std::shared_ptr<Connection>& connection,
                                   const v1::CreateTaskRequest& request) {
  return Create(connection, [request](const auto&) { return request; });
}

std::unique_ptr<JobFuture> Task::Start(const Submission& submission) {
  JobDriver driver(submission);
  driver.Advance(Goal::kAdmit, [this](const ReconnectWait& wait) { return LiveTransport(wait); });
  // A stream's order is kept by its daemon, so an admitted job of a stream is never sent again.
  if (submission.options.place.stream != 0) return std::move(driver.attempt());
  return std::make_unique<AsyncJob>(weak_from_this(), std::move(driver));
}

Timing Task::Run(const Submission& submission) {
  JobDriver driver(submission);
  driver.Advance(Goal::kCollect, [this](const ReconnectWait& wait) { return LiveTransport(wait); });
  return driver.timing();
}

std::shared_ptr<JobTransport> Task::transport() const {
  const Lock lock(mutex_);
  return transport_;
}

v1::ProfileResponse Task::Profile() const {
  const std::shared_ptr<JobTransport> latest = transport();
  Channel::Request request;
  request.mutable_profile()->set_task(latest->task().handle());
  return latest->connection().channel().Call(std::move(request)).response.profile();
}

std::shared_ptr<JobTransport> Task::LiveTransport(const ReconnectWait& wait) {
  if (std::shared_ptr<JobTransport> latest = transport(); latest->TakesJobs()) return latest;
  // Each thread waits for the daemon within its own deadline, so no lock is held meanwhile. If two
  // of them create the task, the first one's stays.
  std::shared_ptr<JobTransport> fresh = recreate_(wait);
  if (!fresh) return nullptr;
  const Lock lock(mutex_);
  if (!transport_->TakesJobs()) transport_.swap(fresh);
  return transport_;
}

}  // namespace npud::client
