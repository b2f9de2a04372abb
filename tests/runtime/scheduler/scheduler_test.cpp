#include "runtime/scheduler/scheduler.h"

#include <gtest/gtest.h>

#include <latch>
#include <random>

namespace npud {
namespace {

using namespace std::chrono_literals;

class Function : public Work {
 public:
  explicit Function(std::function<void(const Lease&)> body) : body_(std::move(body)) {}
  std::vector<Tensor> Run(const Lease& lease) override {
    body_(lease);
    return {};
  }
  std::atomic<Duration>& cost() override { return cost_; }

 private:
  std::function<void(const Lease&)> body_;
  std::atomic<Duration> cost_{};
};

TEST(Scheduler, BillsNoTimeInWhichAJobsThreadDidNotRun) {
  std::latch ended(1);
  Scheduler scheduler({{.cores = 1}}, {.queue_depth = 1});
  const auto job = std::make_shared<Job>();
  job->account = std::make_shared<ClientAccount>();
  job->work = std::make_unique<Function>([](const Lease&) { std::this_thread::sleep_for(200ms); });
  job->done = [&](const Outcome&) { ended.count_down(); };
  scheduler.Submit(job);
  ended.wait();
  EXPECT_LT(scheduler.job_stats().UsageOf(*job->account->stats).device_time, 200ms);
}

TEST(Scheduler, IsStalledOnlyWhileAJobIsDueAndNoThreadTakesIt) {
  std::latch started(1);
  std::latch may_end(1);
  std::latch ended(2);
  Scheduler scheduler({{.cores = 1}}, {.queue_depth = 4});
  const auto submit = [&](const std::function<void(const Lease&)>& body) {
    auto job = std::make_shared<Job>();
    job->account = std::make_shared<ClientAccount>();
    job->work = std::make_unique<Function>(body);
    job->done = [&](const Outcome&) { ended.count_down(); };
    scheduler.Submit(job);
    return job;
  };
  submit([&](const Lease&) {
    started.count_down();
    may_end.wait();
  });
  started.wait();
  submit([](const Lease&) {});
  EXPECT_FALSE(scheduler.Stalled() || scheduler.Stalled());
  may_end.count_down();
  ended.wait();

  scheduler.Stop();
  const auto stuck = submit([](const Lease&) {});
  EXPECT_FALSE(scheduler.Stalled());
  EXPECT_TRUE(scheduler.Stalled());
  stuck->done = [](const Outcome&) {};
  scheduler.Cancel(*stuck);
  EXPECT_FALSE(scheduler.Stalled());
}

// Completion races with cancellation, deadlines and closing.
TEST(Scheduler, EndsEachJobExactlyOnceAndNeverOverfillsADevice) {
  constexpr int kClients = 6;
  constexpr int kJobsEach = 3000;
  constexpr uint32_t kCores = 3;
  struct Fate {
    std::atomic<int> runs, successes, ends;
  };
  std::vector<Fate> fates(size_t{kClients} * kJobsEach);
  std::latch all_ended(std::ssize(fates));
  std::array<PerPriority<std::atomic<uint32_t>>, 2> cores_in_use{};
  std::atomic<bool> overfilled = false;
  Scheduler scheduler({{.cores = kCores}, {.cores = kCores}}, {.queue_depth = 8});

  const auto play = [&](int client) {
    std::mt19937 random(client);
    std::shared_ptr<ClientAccount> account;
    for (int i = 0; i < kJobsEach; ++i) {
      const size_t index = client * kJobsEach + i;
      if (i % 500 == 0) {
        if (account) scheduler.Close(*account);
        account = std::make_shared<ClientAccount>();
        account->id = ClientId{index};
      }
      Fate& fate = fates[index];
      const auto job = std::make_shared<Job>();
      job->account = account;
      job->device = random() % 2;
      job->priority = kPriorities.at(random() % 2);
      job->may_wait = true;
      if (random() % 4 == 0) job->deadline = Clock::now() + 1us * (random() % 300);
      job->work = std::make_unique<Function>([&](const Lease& lease) {
        std::atomic<uint32_t>& in_use = cores_in_use.at(lease.device)[lease.priority];
        if (in_use.fetch_add(lease.cores) + lease.cores > kCores) overfilled = true;
        ++fate.runs;
        std::this_thread::yield();
        in_use -= lease.cores;
      });
      job->done = [&](const Outcome& outcome) {
        fate.successes += outcome.error ? 0 : 1;
        ++fate.ends;
        all_ended.count_down();
      };
      scheduler.Submit(job);
      if (random() % 2 == 0) std::this_thread::yield();
      if (random() % 3 == 0) scheduler.Cancel(*job);
    }
  };
  {
    std::vector<std::jthread> clients(kClients);
    for (int client = 0; client < kClients; ++client) clients[client] = std::jthread(play, client);
  }
  all_ended.wait();

  int runs = 0;
  for (const Fate& fate : fates) {
    ASSERT_EQ(fate.ends, 1);
    ASSERT_EQ(fate.runs, fate.successes);
    runs += fate.runs;
  }
  EXPECT_GT(runs, 0);
  EXPECT_LT(runs, std::ssize(fates));
  EXPECT_FALSE(overfilled);
  EXPECT_EQ(scheduler.load(0), (Load{8, 0, 0}));
  EXPECT_EQ(scheduler.load(1), (Load{8, 0, 0}));
}

}  // namespace
}  // namespace npud
