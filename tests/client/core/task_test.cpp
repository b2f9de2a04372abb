// Tests a task's retry loop against scripted daemons.

#include "client/core/task.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "client/core/recovery/retry.h"

namespace npud::client {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Says what a daemon does with the job that is sent to it.
enum class Fate : uint8_t { kSucceeds, kFails, kGoneOnSend, kGoneWhileQueued, kGoneWhileRunning };

// Records a job as one daemon received it.
struct Received {
  JobOptions options;
  std::byte input{};
  Shape shape;
};

class FakeDaemon : public JobTransport {
 public:
  explicit FakeDaemon(Fate fate) : JobTransport({nullptr, 0}, nullptr), fate_(fate) {}

  bool TakesJobs() const override { return !gone_; }

  std::unique_ptr<JobAttempt> Start(const BlockTable&, const Submission& submission) override {
    if (fate_ == Fate::kGoneOnSend) Go();
    const Argument& input = submission.arguments[0];
    received.push_back(
        {submission.options, *input.buffer.pointer, {input.shape.begin(), input.shape.end()}});
    return std::make_unique<Attempt>(std::static_pointer_cast<FakeDaemon>(shared_from_this()));
  }

  std::vector<Received> received;
  bool copies_inputs = true;
  std::function<void()> while_running = [] {};

 private:
  class Attempt : public JobAttempt {
   public:
    explicit Attempt(std::shared_ptr<FakeDaemon> daemon)
        : daemon_(std::move(daemon)), copy_(daemon_->received.back().input) {}

    void AwaitAdmission() override {}
    bool ended() override { return true; }
    void Wait() override {}
    Timing Collect() override {
      daemon_->while_running();
      if (daemon_->fate_ == Fate::kFails) throw Error(Code::kRunFailed, "the model failed");
      if (daemon_->fate_ != Fate::kSucceeds) daemon_->Go();
      return {.run_seconds = 7};
    }
    bool may_have_started() const override { return daemon_->fate_ == Fate::kGoneWhileRunning; }
    bool writes_in_place() const override { return true; }
    std::span<std::byte> CopyOfInput(size_t) override {
      return {&copy_, daemon_->copies_inputs ? 1U : 0U};
    }

   private:
    const std::shared_ptr<FakeDaemon> daemon_;
    std::byte copy_;
  };

  [[noreturn]] void Go() {
    gone_ = true;
    throw DaemonGone(Code::kUnavailable, "the daemon has gone");
  }

  const Fate fate_;
  bool gone_ = false;
};

class TaskTest : public ::testing::Test {
 protected:
  // Makes a task that meets these daemons, one after another.
  void Meet(std::initializer_list<Fate> fates) {
    for (const Fate fate : fates) daemons_.push_back(std::make_shared<FakeDaemon>(fate));
    task_ = std::make_shared<Task>(daemons_[0], [this](const ReconnectWait& wait) {
      waits_.push_back(wait);
      return daemon_away_ ? nullptr : daemons_.at(++current_);
    });
  }

  Submission Job(JobOptions options = {}) { return {arguments_, 1, options}; }
  void ExpectRefusal(const char* words, JobOptions options = {}) {
    EXPECT_THAT([&] { task_->Run(Job(options)); }, ThrowsMessage<Error>(HasSubstr(words)));
  }

  std::byte input_{1};
  std::byte output_{};
  std::array<Argument, 2> arguments_{{{{0, &input_, 1}}, {{0, &output_, 1}}}};
  std::vector<std::shared_ptr<FakeDaemon>> daemons_;
  size_t current_ = 0;
  bool daemon_away_ = false;
  std::vector<ReconnectWait> waits_;
  std::shared_ptr<Task> task_;
};

TEST_F(TaskTest, AJobGoesToOneDaemonAfterAnotherAndLaterJobsGoStraightToTheLast) {
  Meet({Fate::kGoneOnSend, Fate::kGoneWhileQueued, Fate::kGoneWhileRunning, Fate::kSucceeds});
  EXPECT_EQ(task_->Run(Job()).run_seconds, 7);
  task_->Run(Job());
  EXPECT_EQ(daemons_[3]->received.size(), 2);
  EXPECT_EQ(waits_.size(), 3);
}

TEST_F(TaskTest, AJobsOwnFailureIsNotRetried) {
  Meet({Fate::kFails});
  ExpectRefusal("the model failed");
  EXPECT_EQ(daemons_[0]->received.size(), 1);
}

TEST_F(TaskTest, AJobGivesUpAfterTooManyDaemons) {
  static_assert(kMaxDaemons == 4);
  Meet({Fate::kGoneOnSend, Fate::kGoneOnSend, Fate::kGoneOnSend, Fate::kGoneOnSend});
  ExpectRefusal("so have those after it");
}

TEST_F(TaskTest, AJobThatWasRunningAsTwoDaemonsWentIsNotSentToAThird) {
  Meet({Fate::kGoneWhileRunning, Fate::kGoneWhileRunning});
  ExpectRefusal("the second that went");
}

TEST_F(TaskTest, AJobThatWritesOverItsInputIsRepeatedOnlyIfItCannotHaveStarted) {
  arguments_[1] = arguments_[0];
  Meet({Fate::kGoneWhileQueued, Fate::kGoneWhileRunning});
  for (const auto& daemon : daemons_) daemon->copies_inputs = false;
  ExpectRefusal("written over its own input");
  EXPECT_EQ(daemons_[1]->received.size(), 1);
}

TEST_F(TaskTest, AStreamsJobThatMayHaveStartedIsNotRepeated) {
  Meet({Fate::kGoneWhileRunning});
  ExpectRefusal("launch them again", {.place = {1, 1}});
}

TEST_F(TaskTest, TheDeadlineCountsFromTheFirstAttempt) {
  constexpr uint64_t kHour = 3'600'000'000;
  Meet({Fate::kGoneWhileQueued, Fate::kSucceeds});
  daemons_[0]->while_running = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  task_->Run(Job({.deadline_us = kHour}));
  EXPECT_LE(daemons_[1]->received.at(0).options.deadline_us, kHour - 2000);
  EXPECT_LT(waits_.at(0).deadline, Clock::now() + std::chrono::hours(1));
}

TEST_F(TaskTest, AnAsynchronousJobIsRepeatedAsItWasSubmitted) {
  Meet({Fate::kGoneWhileQueued, Fate::kGoneWhileQueued, Fate::kSucceeds});
  Shape shape = {3};
  arguments_[0].shape = shape;
  const auto job = task_->Start(Job({.asynchronous = true}));
  input_ = std::byte{2};
  shape[0] = 4;
  arguments_ = {};
  EXPECT_EQ(job->Collect().run_seconds, 7);
  const Received& repeated = daemons_[2]->received.at(0);
  EXPECT_EQ(repeated.input, std::byte{1});
  EXPECT_EQ(repeated.shape, Shape{3});
  EXPECT_FALSE(repeated.options.asynchronous);
}

TEST_F(TaskTest, PollingDoesNotWaitForTheNextDaemon) {
  Meet({Fate::kGoneWhileQueued, Fate::kSucceeds});
  const auto job = task_->Start(Job({.asynchronous = true}));
  daemon_away_ = true;
  EXPECT_FALSE(job->ended());
  daemon_away_ = false;
  EXPECT_TRUE(job->ended());
  ASSERT_TRUE(waits_.at(0).polling_since);
  EXPECT_EQ(waits_.at(1).polling_since, waits_[0].polling_since);
}

TEST_F(TaskTest, PollingDoesNotWaitForAThreadThatWaits) {
  Meet({Fate::kSucceeds});
  std::latch running(1);
  std::latch may_end(1);
  daemons_[0]->while_running = [&] {
    running.count_down();
    may_end.wait();
  };
  const auto job = task_->Start(Job({.asynchronous = true}));
  std::jthread waiter([&] { job->Wait(); });
  running.wait();
  EXPECT_FALSE(job->ended());
  may_end.count_down();
  waiter.join();
  EXPECT_TRUE(job->ended());
}

TEST_F(TaskTest, AnAsynchronousJobWhoseTaskIsReleasedIsNotRepeated) {
  Meet({Fate::kGoneWhileQueued});
  const auto job = task_->Start(Job({.asynchronous = true}));
  task_.reset();
  EXPECT_THAT([&] { job->Collect(); }, ThrowsMessage<Error>(HasSubstr("has been released")));
}

}  // namespace
}  // namespace npud::client
