#include "runtime/scheduler/policy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>

namespace npud {
namespace {

using namespace std::chrono_literals;
using Admission = Policy::Admission;
using ::testing::ElementsAre;

constexpr Priority kNormal = Priority::kNormal;
constexpr Priority kHigh = Priority::kHigh;

class PolicyTest : public ::testing::Test {
 protected:
  PolicyEntry& New(uint64_t client, Priority priority = kNormal) {
    return tickets_.emplace_back(PolicyEntry{.client = ClientId{client}, .priority = priority});
  }

  PolicyEntry& Add(Policy& policy, uint64_t client, Priority priority = kNormal) {
    PolicyEntry& entry = New(client, priority);
    entry.may_wait = true;
    policy.Submit(entry, now_);
    return entry;
  }

  std::list<PolicyEntry> tickets_;
  Time now_ = Time() + 1h;
};

TEST_F(PolicyTest, MergedJobsTakeOnePlaceAndShareItsBill) {
  Policy policy(2, 8, /*widest=*/1);
  PolicyEntry& leader = Add(policy, 1);
  PolicyEntry& follower = Add(policy, 2);
  PolicyEntry& other = Add(policy, 3);
  ASSERT_EQ(policy.Start(kNormal, now_), &leader);
  EXPECT_THAT(policy.StartWith(leader, [&](PolicyEntry& entry) { return &entry != &other; }),
              ElementsAre(&follower));
  EXPECT_EQ(policy.Start(kNormal, now_), &other);
  now_ += 10ms;
  EXPECT_EQ(policy.Finish(follower, now_), 5ms);
  EXPECT_EQ(policy.Finish(leader, now_), 5ms);
  EXPECT_EQ(policy.Finish(other, now_), 10ms);
  now_ += 1s;
  Add(policy, 4);
  EXPECT_EQ(policy.Start(kNormal, now_)->cores, 1);
}

TEST_F(PolicyTest, EachPriorityAdmitsTheDepthAndOneFromEachIdleClient) {
  Policy policy(1, 2);
  for (const Priority priority : kPriorities) {
    EXPECT_EQ(policy.Submit(New(1, priority), now_), Admission::kAdmitted);
    EXPECT_EQ(policy.Submit(New(1, priority), now_), Admission::kAdmitted);
    EXPECT_EQ(policy.Submit(New(1, priority), now_), Admission::kRefused);
    EXPECT_EQ(policy.Submit(New(2, priority), now_), Admission::kAdmitted);
    EXPECT_EQ(policy.Submit(New(2, priority), now_), Admission::kRefused);
  }
  EXPECT_EQ(policy.load(), (Load{2, 6, 6}));
  EXPECT_EQ(policy.load().room(), 0);
  EXPECT_EQ(policy.load().rate(), 100);
}

TEST_F(PolicyTest, BlockedJobsAreNoLoadUntilAdmitted) {
  Policy policy(1, 1);
  PolicyEntry& first = Add(policy, 1);
  const PolicyEntry& second = Add(policy, 1);
  EXPECT_EQ(policy.load(), (Load{1, 1, 1}));
  ASSERT_EQ(policy.Start(kNormal, now_), &first);
  EXPECT_EQ(policy.load(), (Load{1, 0, 1}));
  policy.Finish(first, now_);
  EXPECT_EQ(policy.load(), (Load{1, 1, 1}));
  EXPECT_EQ(policy.Start(kNormal, now_), &second);
}

TEST_F(PolicyTest, UrgentWorkStartsOverNormalWorkWhichIsNotChargedMeanwhile) {
  Policy policy(4, 8);
  PolicyEntry& normal = Add(policy, 1);
  ASSERT_EQ(policy.Start(kNormal, now_), &normal);
  PolicyEntry& urgent = Add(policy, 2, kHigh);
  ASSERT_EQ(policy.Start(kHigh, now_), &urgent);
  EXPECT_EQ(urgent.cores, 4);
  EXPECT_EQ(policy.Finish(urgent, now_ + 3ms), 4 * 3ms);
  EXPECT_EQ(policy.Finish(normal, now_ + 10ms), 4 * 7ms);
}

TEST_F(PolicyTest, CoresAreDividedAmongTheJobsAtHand) {
  for (const auto& [clients, cores] : {std::pair(1, 16), {2, 8}, {3, 4}, {16, 1}, {40, 1}}) {
    Policy policy(16, 64);
    for (int client = 0; client < clients; ++client) Add(policy, client);
    EXPECT_EQ(policy.Start(kNormal, now_)->cores, cores) << clients << " clients";
  }
}

TEST_F(PolicyTest, ABriefJobTakesOneCore) {
  Policy policy(16, 64);
  Add(policy, 1).expected = 2us;
  EXPECT_EQ(policy.Start(kNormal, now_)->cores, 1);
}

TEST_F(PolicyTest, DozensOfClientsNeverRunOnMoreCoresThanThereAre) {
  Policy policy(3, 64);
  for (int client = 0; client < 50; ++client) Add(policy, client);
  uint32_t cores = 0;
  while (const PolicyEntry* entry = policy.Start(kNormal, now_)) cores += entry->cores;
  EXPECT_EQ(cores, 3);
  EXPECT_EQ(policy.NextEvent(kNormal, now_), kNever);
}

TEST_F(PolicyTest, NewcomersWithTinyJobsGetOnlyAFewTurnsAhead) {
  Policy policy(1, 64);
  const auto send = [&](uint64_t client) {
    PolicyEntry& entry = New(client);
    entry.expected = 5us;
    policy.Submit(entry, now_);
  };
  const auto serve = [&] {
    PolicyEntry& entry = *policy.Start(kNormal, now_);
    policy.Finish(entry, now_ += 5us);
    send(static_cast<uint64_t>(entry.client));
    return entry.client;
  };
  send(0);
  for (int i = 0; i < 20'000; ++i) serve();
  for (int client = 1; client <= 10; ++client) send(client);
  int turns = 0;
  while (serve() != ClientId{0}) ++turns;
  EXPECT_LE(turns, 10 * (Policy::kCreditJobs + 2));
}

TEST_F(PolicyTest, AJobExpiresOnTimeUnlessItHasStarted) {
  Policy policy(1, 8);
  PolicyEntry& running = New(1);
  PolicyEntry& waiting = New(2);
  running.deadline = waiting.deadline = now_ + 5ms;
  policy.Submit(running, now_);
  policy.Submit(waiting, now_);
  ASSERT_EQ(policy.Start(kNormal, now_), &running);
  EXPECT_EQ(policy.NextEvent(kHigh, now_), now_ + 5ms);
  EXPECT_THAT(policy.Expire(now_ + 5ms - 1ns), ElementsAre());
  EXPECT_THAT(policy.Expire(now_ + 5ms), ElementsAre(&waiting));
  EXPECT_EQ(policy.load(), (Load{8, 0, 1}));
}

// Simulates clients whose threads each send a job, wait for it, and send the next, on a device
// where urgent jobs take their cores from normal ones.
class Simulation {
 public:
  struct Client {
    Duration job;  // This is a job's duration on one core.
    int threads = 1;
    uint32_t weight = 1;
    Priority priority = kNormal;
    Duration pause = 100us;
    Duration served{};
    Duration longest_wait{};
    uint64_t narrow_jobs = 0;
  };

  Simulation(uint32_t cores, std::vector<Client> all)
      : clients(std::move(all)), cores_(cores), policy_(cores, 64) {
    for (size_t id = 0; id < clients.size(); ++id) {
      const Client& client = clients[id];
      for (int i = 0; i < client.threads; ++i) {
        threads_.push_back({{.client = ClientId{id},
                             .weight = client.weight,
                             .priority = client.priority,
                             .may_wait = true,
                             .expected = client.job}});
      }
    }
    Time now = Time() + 1h;
    for (const Duration span : {kSettling, kLength}) {
      for (Client& client : clients) client.served = {};
      for (const Time end = now + span; now < end; now += kStep) Step(now);
    }
  }

  // Returns the client's share of the whole device, in percent.
  double Share(size_t client) const { return 100.0 * clients[client].served / (kLength * cores_); }

  std::vector<Client> clients;

 private:
  static constexpr Duration kSettling = 1s;
  static constexpr Duration kLength = 10s;
  static constexpr Duration kStep = 50us;

  struct Thread : PolicyEntry {
    Time send_at{};
    Time sent{};
    Duration left{};  // This is positive while the job runs.
  };

  Client& ClientOf(const PolicyEntry& entry) { return clients[static_cast<size_t>(entry.client)]; }

  void Step(Time now) {
    uint32_t urgent_cores = 0;
    for (Thread& thread : threads_) {
      if (thread.send_at <= now) {
        policy_.Submit(thread, thread.sent = now);
        thread.send_at = kNever;
      }
    }
    for (const Priority priority : kPriorities) {
      while (auto* thread = static_cast<Thread*>(policy_.Start(priority, now))) {
        Client& client = ClientOf(*thread);
        thread->left = client.job;
        client.longest_wait = std::max(client.longest_wait, now - thread->sent);
        client.narrow_jobs += thread->cores == 1 ? 1 : 0;
      }
    }
    for (const Thread& thread : threads_) {
      if (thread.left > 0s && thread.priority == kHigh) urgent_cores += thread.cores;
    }
    for (Thread& thread : threads_) {
      if (thread.left <= 0s) continue;
      const uint32_t open = thread.priority == kHigh ? cores_ : cores_ - urgent_cores;
      const Duration progress = kStep * thread.cores * open / cores_;
      ClientOf(thread).served += progress;
      thread.left -= progress;
      if (thread.left > 0s) continue;
      policy_.Finish(thread, now + kStep);
      thread.send_at = now + kStep + ClientOf(thread).pause;
    }
  }

  uint32_t cores_;
  Policy policy_;
  std::list<Thread> threads_;
};

TEST(PolicyShares, AreEqualWhateverTheJobSizeAndThreads) {
  for (const uint32_t cores : {1, 2, 16}) {
    for (const auto& [large, small] : {std::pair(1, 1), {32, 1}, {1, 32}, {32, 32}}) {
      const Simulation run(cores, {{23ms * cores, large}, {3ms * cores, small}});
      SCOPED_TRACE(::testing::Message()
                   << cores << " cores, threads " << large << " and " << small);
      EXPECT_NEAR(run.Share(0), run.Share(1), 2);
      EXPECT_GT(run.Share(0) + run.Share(1), 95);
    }
  }
}

TEST(PolicyShares, FollowWeights) {
  const Simulation run(2, {{10ms, 4, 3}, {4ms, 4, 1}});
  EXPECT_NEAR(run.Share(0), 75, 1);
  EXPECT_NEAR(run.Share(1), 25, 1);
}

TEST(PolicyShares, ALoneClientKeepsAllCoresBesideAnOccasionalOne) {
  const Simulation run(2, {{40ms}, {.job = 6ms, .pause = 30ms}});
  EXPECT_LT(run.clients[0].narrow_jobs, 3);
  EXPECT_GT(run.Share(0) + run.Share(1), 98);
}

TEST(PolicyShares, EndlessUrgentWorkLeavesFivePercent) {
  for (const Duration job : {Duration(2ms), Duration(200ms)}) {
    const Simulation run(2, {{20ms, 4}, {job, 4, 1, kHigh}});
    EXPECT_NEAR(run.Share(0), 5, 0.3);
    EXPECT_NEAR(run.Share(1), 95, 0.5);
  }
}

TEST(PolicyShares, UrgentWorkThatLeavesRoomNeverWaits) {
  const Simulation run(2, {{20ms, 4}, {.job = 60ms, .priority = kHigh, .pause = 3ms}});
  EXPECT_EQ(run.clients[1].longest_wait, 0s);
  EXPECT_GT(run.Share(1), 90);
}

}  // namespace
}  // namespace npud
