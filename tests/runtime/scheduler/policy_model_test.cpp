// Tests the policy against a plain restatement of its rules, under seeded random operations.

#include <gtest/gtest.h>

#include <list>
#include <optional>
#include <random>
#include <set>

#include "runtime/scheduler/policy.h"

namespace npud {
namespace {

using namespace std::chrono_literals;

// Keeps one flat list of jobs, and works out all else from it each time.
class Reference {
 public:
  enum State { kBlocked, kQueued, kRunning };
  struct Entry {
    PolicyEntry* entry;
    State state;
    Duration preempted{};  // This is measured in cores times duration.
  };

  Reference(uint32_t cores, uint32_t depth) : cores_(cores), depth_(depth) {}

  void Pass(Duration time) {
    const int64_t urgent = Cores(Priority::kHigh);
    for (Entry& job : jobs) {
      if (job.state == kRunning && job.entry->priority == Priority::kNormal)
        job.preempted += time * urgent;
    }
    const int64_t owed = Unfinished(Priority::kNormal) > 0 ? cores_ : 0;
    debt_ = std::max(Duration(0), debt_ + time * (owed - Policy::kNormalShare * (cores_ - urgent)));
    if (debt_ >= Policy::kDebtLimit * cores_ * Policy::kNormalShare) repaying_ = true;
    if (debt_ == 0s) repaying_ = false;
    now += time;
    for (auto& [key, flow] : flows_) {
      if (now >= flow.finished + Policy::kTurnaround) Unreserve(flow);
    }
  }

  Policy::Admission Submit(PolicyEntry& entry) {
    const bool idle = Count(entry, {kQueued, kRunning}) == 0;
    const bool admitted = idle || Unfinished(entry.priority) < depth_;
    if (!admitted && !entry.may_wait) return Policy::Admission::kRefused;
    Flow& flow = FlowOf(entry);
    flow.weight = entry.weight;
    flow.busy = !idle || now < flow.finished + Policy::kTurnaround;
    flow.resuming = flow.reserved > 0;
    Unreserve(flow);
    if (Count(entry, {kBlocked, kQueued}) == 0) {
      const Duration credit = std::min(Policy::kCredit, entry.expected * Policy::kCreditJobs);
      flow.served = std::max(flow.served, clocks_[entry.priority] - credit / flow.weight);
    }
    jobs.push_back({&entry, admitted ? kQueued : kBlocked});
    return admitted ? Policy::Admission::kAdmitted : Policy::Admission::kWaiting;
  }

  // Starts the next job, and returns it with its number of cores.
  std::pair<PolicyEntry*, uint32_t> Start(Priority priority) {
    Entry* job = First(priority, kQueued);
    const bool held = priority == Priority::kHigh && repaying_ && Unfinished(Priority::kNormal) > 0;
    if (job == nullptr || held) return {};
    PolicyEntry& entry = *job->entry;
    Flow& flow = FlowOf(entry);
    const int64_t free = FreeCoresFor(entry);
    if (free <= 0) return {};
    const auto queued = std::ranges::count_if(jobs, [&](const Entry& other) {
      return other.state == kQueued && other.entry->priority == priority;
    });
    const int64_t limit = flow.busy || queued > 1 ? std::min(free, FairWidth(entry)) : free;

    clocks_[priority] = std::max(clocks_[priority], flow.served);
    flow.served += entry.expected / flow.weight;
    flow.brief = entry.brief();
    flow.resuming = false;
    job->state = kRunning;
    return {&entry, entry.brief() ? 1 : Halved(limit)};
  }

  Duration Finish(const Entry job) {
    const PolicyEntry& entry = *job.entry;
    const Duration used = (now - entry.started - job.preempted / cores_) * entry.cores;
    Flow& flow = FlowOf(entry);
    Unreserve(flow);
    flow.served += used / flow.weight - entry.expected / flow.weight;
    flow.finished = now;
    flow.last_unfinished = Count(entry, {kQueued, kRunning});
    Remove(entry);
    const Entry* rival = First(entry.priority, kQueued);
    if (rival == nullptr || !flow.busy || flow.dropped || Count(entry, {kBlocked, kQueued}) > 0)
      return used;
    const int64_t held = Cores(entry.priority, entry.client) + entry.cores;
    if (flow.served + used / flow.weight < FlowOf(*rival->entry).served ||
        held * ActiveWeight(entry.priority) <= int64_t{cores_} * flow.weight) {
      flow.reserved = entry.cores;
    }
    return used;
  }

  void Remove(const PolicyEntry& entry) {
    jobs.remove_if([&](const Entry& job) { return job.entry == &entry; });
    for (Entry& job : jobs) {
      if (job.state == kBlocked && Count(*job.entry, {kQueued, kRunning}) == 0) job.state = kQueued;
    }
    while (Unfinished(entry.priority) < depth_ && First(entry.priority, kBlocked) != nullptr) {
      First(entry.priority, kBlocked)->state = kQueued;
    }
  }

  void Forget(ClientId client) {
    for (const Priority priority : kPriorities) {
      Flow& flow = flows_[{client, priority}];
      Unreserve(flow);
      flow.dropped = true;
    }
  }

  Load load() const {
    Load load{depth_};
    for (const Entry& job : jobs) {
      load.waiting += job.state == kQueued ? 1 : 0;
      load.unfinished += job.state != kBlocked ? 1 : 0;
    }
    return load;
  }

  std::list<Entry> jobs;  // The oldest job comes first.
  Time now = Time() + 1h;

 private:
  struct Flow {
    uint32_t weight = 1;
    Duration served{};
    bool busy = false;
    Time finished{};
    int64_t last_unfinished = 0;
    uint32_t reserved = 0;
    bool brief = false;
    bool dropped = false;
    bool resuming = false;
  };

  Flow& FlowOf(const PolicyEntry& entry) { return flows_[{entry.client, entry.priority}]; }

  void Unreserve(Flow& flow) const {
    flow.served += std::min(now - flow.finished, Policy::kTurnaround) * flow.reserved / flow.weight;
    flow.reserved = 0;
  }

  // Counts the jobs in `states` that have the same client and priority as `like`.
  int64_t Count(const PolicyEntry& like, const std::set<State>& states) const {
    return std::ranges::count_if(jobs, [&](const Entry& job) {
      return job.entry->client == like.client && job.entry->priority == like.priority &&
             states.contains(job.state);
    });
  }

  uint32_t Unfinished(Priority priority) const {
    return std::ranges::count_if(jobs, [&](const Entry& job) {
      return job.entry->priority == priority && job.state != kBlocked;
    });
  }

  uint32_t Cores(Priority priority, std::optional<ClientId> client = {}) const {
    uint32_t cores = 0;
    for (const auto& [entry, state, preempted] : jobs) {
      const bool counts = state == kRunning && entry->priority == priority &&
                          client.value_or(entry->client) == entry->client;
      cores += counts ? entry->cores : 0;
    }
    return cores;
  }

  int64_t Halved(int64_t limit) const {
    int64_t width = cores_;
    while (width > std::max<int64_t>(limit, 1)) width /= 2;
    return width;
  }

  // Returns how many jobs a client keeps going, or zero if it is not active.
  int64_t Demand(const PolicyEntry& like) {
    const Flow& flow = FlowOf(like);
    const int64_t unfinished = Count(like, {kQueued, kRunning});
    const bool expected = flow.busy && now < flow.finished + Policy::kTurnaround;
    return expected && (unfinished > 0 || !flow.dropped)
               ? std::max(unfinished, flow.last_unfinished)
               : unfinished;
  }

  int64_t ActiveWeight(Priority priority) {
    int64_t total = 0;
    for (const auto& [key, flow] : flows_) {
      if (key.second == priority && Demand({key.first, 1, priority}) > 0) total += flow.weight;
    }
    return total;
  }

  int64_t FairWidth(const PolicyEntry& like) {
    return Halved(int64_t{cores_} * FlowOf(like).weight /
                  (ActiveWeight(like.priority) * Demand(like)));
  }

  int64_t FreeCoresFor(const PolicyEntry& entry) {
    int64_t free = cores_;
    for (const auto& [key, flow] : flows_) {
      if (key.second != entry.priority) continue;
      const PolicyEntry like{key.first, 1, key.second};
      const int64_t held = Cores(key.second, key.first) + flow.reserved;
      const bool may_grow = held > 0 && flow.busy && !flow.brief &&
                            Count(like, {kBlocked, kQueued}) == 0 &&
                            flow.served < FlowOf(entry).served && FairWidth(like) > 1;
      free -= may_grow ? std::max(held, FairWidth(like) * Demand(like)) : held;
    }
    return free;
  }

  // Returns the oldest job of this priority and state from the client whose turn it is.
  Entry* First(Priority priority, State state) {
    const auto rank = [&](const Entry& job) {
      const Flow& flow = FlowOf(*job.entry);
      return std::tuple(!flow.resuming, flow.served, job.entry->client);
    };
    Entry* first = nullptr;
    for (Entry& job : jobs) {
      if (job.state != state || job.entry->priority != priority) continue;
      if (first == nullptr || rank(job) < rank(*first)) first = &job;
    }
    return first;
  }

  uint32_t cores_;
  uint32_t depth_;
  std::map<std::pair<ClientId, Priority>, Flow> flows_;
  PerPriority<Duration> clocks_{};
  Duration debt_{};
  bool repaying_ = false;
};

class PolicyModelTest : public ::testing::TestWithParam<unsigned> {
 protected:
  uint32_t Below(size_t bound) { return random_() % bound; }

  void Submit() {
    const uint64_t client = clients_.at(Below(clients_.size()));
    PolicyEntry& entry = tickets_.emplace_back(PolicyEntry{
        .client = ClientId{client},
        .weight = static_cast<uint32_t>(1 + client % 3),
        .priority = kPriorities.at(Below(2)),
        .may_wait = Below(2) == 0,
        .deadline = Below(4) == 0 ? model_.now + 1ns * Below(50'000'000) : kNever,
        .expected = 10us * Below(500),
    });
    ASSERT_EQ(policy_.Submit(entry, model_.now), model_.Submit(entry));
  }

  void Start(Priority priority) {
    const bool announced = policy_.NextEvent(priority, model_.now) <= model_.now;
    PolicyEntry* entry = policy_.Start(priority, model_.now);
    ASSERT_EQ(std::pair(entry, entry != nullptr ? entry->cores : 0), model_.Start(priority));
    ASSERT_EQ(announced, entry != nullptr);
  }

  void End(bool running) {
    std::vector<Reference::Entry> fit;
    std::ranges::copy_if(model_.jobs, std::back_inserter(fit), [&](const auto& job) {
      return (job.state == Reference::kRunning) == running;
    });
    if (fit.empty()) return;
    const Reference::Entry job = fit[Below(fit.size())];
    if (running) {
      ASSERT_EQ(policy_.Finish(*job.entry, model_.now), model_.Finish(job));
    } else {
      policy_.Withdraw(*job.entry, model_.now);
      model_.Remove(*job.entry);
    }
  }

  // Checks that `entries` are exactly the waiting jobs that are `due`, and removes them.
  void Removed(const std::vector<PolicyEntry*>& entries,
               const std::function<bool(const PolicyEntry&)>& due) {
    std::multiset<PolicyEntry*> expected;
    for (const auto& job : model_.jobs) {
      if (job.state != Reference::kRunning && due(*job.entry)) expected.insert(job.entry);
    }
    ASSERT_EQ(std::multiset(entries.begin(), entries.end()), expected);
    for (const PolicyEntry* entry : entries) model_.Remove(*entry);
  }

  void Pass() {
    model_.Pass(10us * Below(Below(10) == 0 ? 5000 : 60));
    Removed(policy_.Expire(model_.now),
            [&](const PolicyEntry& t) { return t.deadline <= model_.now; });
    policy_.NextEvent(Priority::kNormal, model_.now);
    policy_.NextEvent(Priority::kHigh, model_.now);
  }

  void ReplaceClient() {
    uint64_t& client = clients_.at(Below(clients_.size()));
    const ClientId id{std::exchange(client, client + clients_.size())};
    Removed(policy_.Drop(id, model_.now), [&](const PolicyEntry& t) { return t.client == id; });
    model_.Forget(id);
  }

  std::mt19937 random_{GetParam()};
  const uint32_t cores_ = 1 + Below(16);
  const uint32_t depth_ = 1 + Below(12);
  Policy policy_{cores_, depth_};
  Reference model_{cores_, depth_};
  std::list<PolicyEntry> tickets_;
  std::array<uint64_t, 5> clients_ = {0, 1, 2, 3, 4};
};

TEST_P(PolicyModelTest, Agrees) {
  for (int step = 0; step < 8000 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const uint32_t dice = Below(100);
    if (dice < 20) {
      Submit();
    } else if (dice < 55) {
      Start(kPriorities.at(Below(2)));
    } else if (dice < 78) {
      End(/*running=*/dice < 75);
    } else if (dice < 99) {
      Pass();
    } else {
      ReplaceClient();
    }
    ASSERT_EQ(policy_.load(), model_.load());
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, PolicyModelTest, ::testing::Range(1U, 21U));

}  // namespace
}  // namespace npud
