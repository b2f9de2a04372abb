// The policy against a plain restatement of its rules, under seeded random operations.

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
    Ticket* ticket;
    State state;
    Duration preempted{};  // cores times duration
  };

  Reference(uint32_t cores, uint32_t depth) : cores_(cores), depth_(depth) {}

  void Pass(Duration time) {
    const int64_t urgent = Cores(Priority::kHigh);
    for (Entry& job : jobs) {
      if (job.state == kRunning && job.ticket->priority == Priority::kNormal)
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

  Policy::Admission Submit(Ticket& ticket) {
    const bool idle = Count(ticket, {kQueued, kRunning}) == 0;
    const bool admitted = idle || Unfinished(ticket.priority) < depth_;
    if (!admitted && !ticket.may_wait) return Policy::Admission::kRefused;
    Flow& flow = FlowOf(ticket);
    flow.weight = ticket.weight;
    flow.busy = !idle || now < flow.finished + Policy::kTurnaround;
    flow.resuming = flow.reserved > 0;
    Unreserve(flow);
    if (Count(ticket, {kBlocked, kQueued}) == 0) {
      const Duration credit = std::min(Policy::kCredit, ticket.expected * Policy::kCreditJobs);
      flow.served = std::max(flow.served, clocks_[ticket.priority] - credit / flow.weight);
    }
    jobs.push_back({&ticket, admitted ? kQueued : kBlocked});
    return admitted ? Policy::Admission::kAdmitted : Policy::Admission::kWaiting;
  }

  // The job, and its cores.
  std::pair<Ticket*, uint32_t> Start(Priority priority) {
    Entry* job = First(priority, kQueued);
    const bool held = priority == Priority::kHigh && repaying_ && Unfinished(Priority::kNormal) > 0;
    if (job == nullptr || held) return {};
    Ticket& ticket = *job->ticket;
    Flow& flow = FlowOf(ticket);
    const int64_t free = FreeCoresFor(ticket);
    if (free <= 0) return {};
    const auto queued = std::count_if(jobs.begin(), jobs.end(), [&](const Entry& other) {
      return other.state == kQueued && other.ticket->priority == priority;
    });
    const int64_t limit = flow.busy || queued > 1 ? std::min(free, FairWidth(ticket)) : free;

    clocks_[priority] = std::max(clocks_[priority], flow.served);
    flow.served += ticket.expected / flow.weight;
    flow.brief = ticket.brief();
    flow.resuming = false;
    job->state = kRunning;
    return {&ticket, ticket.brief() ? 1 : Halved(limit)};
  }

  Duration Finish(const Entry job) {
    const Ticket& ticket = *job.ticket;
    const Duration used = (now - ticket.started - job.preempted / cores_) * ticket.cores;
    Flow& flow = FlowOf(ticket);
    Unreserve(flow);
    flow.served += used / flow.weight - ticket.expected / flow.weight;
    flow.finished = now;
    flow.last_unfinished = Count(ticket, {kQueued, kRunning});
    Remove(ticket);
    const Entry* rival = First(ticket.priority, kQueued);
    if (rival == nullptr || !flow.busy || flow.dropped || Count(ticket, {kBlocked, kQueued}) > 0)
      return used;
    const int64_t held = Cores(ticket.priority, ticket.client) + ticket.cores;
    if (flow.served + used / flow.weight < FlowOf(*rival->ticket).served ||
        held * ActiveWeight(ticket.priority) <= int64_t{cores_} * flow.weight) {
      flow.reserved = ticket.cores;
    }
    return used;
  }

  void Remove(const Ticket& ticket) {
    jobs.remove_if([&](const Entry& job) { return job.ticket == &ticket; });
    for (Entry& job : jobs) {
      if (job.state == kBlocked && Count(*job.ticket, {kQueued, kRunning}) == 0)
        job.state = kQueued;
    }
    while (Unfinished(ticket.priority) < depth_ && First(ticket.priority, kBlocked) != nullptr) {
      First(ticket.priority, kBlocked)->state = kQueued;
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

  std::list<Entry> jobs;  // oldest first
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

  Flow& FlowOf(const Ticket& ticket) { return flows_[{ticket.client, ticket.priority}]; }

  void Unreserve(Flow& flow) const {
    flow.served += std::min(now - flow.finished, Policy::kTurnaround) * flow.reserved / flow.weight;
    flow.reserved = 0;
  }

  // Of the jobs of the same client and priority.
  int64_t Count(const Ticket& like, const std::set<State>& states) const {
    return std::count_if(jobs.begin(), jobs.end(), [&](const Entry& job) {
      return job.ticket->client == like.client && job.ticket->priority == like.priority &&
             states.contains(job.state);
    });
  }

  uint32_t Unfinished(Priority priority) const {
    return std::count_if(jobs.begin(), jobs.end(), [&](const Entry& job) {
      return job.ticket->priority == priority && job.state != kBlocked;
    });
  }

  uint32_t Cores(Priority priority, std::optional<ClientId> client = {}) const {
    uint32_t cores = 0;
    for (const auto& [ticket, state, preempted] : jobs) {
      const bool counts = state == kRunning && ticket->priority == priority &&
                          client.value_or(ticket->client) == ticket->client;
      cores += counts ? ticket->cores : 0;
    }
    return cores;
  }

  int64_t Halved(int64_t limit) const {
    int64_t width = cores_;
    while (width > std::max<int64_t>(limit, 1)) width /= 2;
    return width;
  }

  // How many jobs a client keeps going; zero if it is not active.
  int64_t Demand(const Ticket& like) {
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

  int64_t FairWidth(const Ticket& like) {
    return Halved(int64_t{cores_} * FlowOf(like).weight /
                  (ActiveWeight(like.priority) * Demand(like)));
  }

  int64_t FreeCoresFor(const Ticket& ticket) {
    int64_t free = cores_;
    for (const auto& [key, flow] : flows_) {
      if (key.second != ticket.priority) continue;
      const Ticket like{key.first, 1, key.second};
      const int64_t held = Cores(key.second, key.first) + flow.reserved;
      const bool may_grow = held > 0 && flow.busy && !flow.brief &&
                            Count(like, {kBlocked, kQueued}) == 0 &&
                            flow.served < FlowOf(ticket).served && FairWidth(like) > 1;
      free -= may_grow ? std::max(held, FairWidth(like) * Demand(like)) : held;
    }
    return free;
  }

  // The oldest such job of the client whose turn it is.
  Entry* First(Priority priority, State state) {
    const auto rank = [&](const Entry& job) {
      const Flow& flow = FlowOf(*job.ticket);
      return std::tuple(!flow.resuming, flow.served, job.ticket->client);
    };
    Entry* first = nullptr;
    for (Entry& job : jobs) {
      if (job.state != state || job.ticket->priority != priority) continue;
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
    Ticket& ticket = tickets_.emplace_back(Ticket{
        .client = ClientId{client},
        .weight = static_cast<uint32_t>(1 + client % 3),
        .priority = kPriorities.at(Below(2)),
        .may_wait = Below(2) == 0,
        .deadline = Below(4) == 0 ? model_.now + 1ns * Below(50'000'000) : kNever,
        .expected = 10us * Below(500),
    });
    ASSERT_EQ(policy_.Submit(ticket, model_.now), model_.Submit(ticket));
  }

  void Start(Priority priority) {
    const bool announced = policy_.NextEvent(priority, model_.now) <= model_.now;
    Ticket* ticket = policy_.Start(priority, model_.now);
    ASSERT_EQ(std::pair(ticket, ticket != nullptr ? ticket->cores : 0), model_.Start(priority));
    ASSERT_EQ(announced, ticket != nullptr);
  }

  void End(bool running) {
    std::vector<Reference::Entry> fit;
    std::copy_if(model_.jobs.begin(), model_.jobs.end(), std::back_inserter(fit),
                 [&](const auto& job) { return (job.state == Reference::kRunning) == running; });
    if (fit.empty()) return;
    const Reference::Entry job = fit[Below(fit.size())];
    if (running) {
      ASSERT_EQ(policy_.Finish(*job.ticket, model_.now), model_.Finish(job));
    } else {
      policy_.Withdraw(*job.ticket, model_.now);
      model_.Remove(*job.ticket);
    }
  }

  // `tickets` must be exactly the waiting jobs that are `due`.
  void Removed(const std::vector<Ticket*>& tickets, const std::function<bool(const Ticket&)>& due) {
    std::multiset<Ticket*> expected;
    for (const auto& job : model_.jobs) {
      if (job.state != Reference::kRunning && due(*job.ticket)) expected.insert(job.ticket);
    }
    ASSERT_EQ(std::multiset(tickets.begin(), tickets.end()), expected);
    for (const Ticket* ticket : tickets) model_.Remove(*ticket);
  }

  void Pass() {
    model_.Pass(10us * Below(Below(10) == 0 ? 5000 : 60));
    Removed(policy_.Expire(model_.now), [&](const Ticket& t) { return t.deadline <= model_.now; });
    policy_.NextEvent(Priority::kNormal, model_.now);
    policy_.NextEvent(Priority::kHigh, model_.now);
  }

  void ReplaceClient() {
    uint64_t& client = clients_.at(Below(clients_.size()));
    const ClientId id{std::exchange(client, client + clients_.size())};
    Removed(policy_.Drop(id, model_.now), [&](const Ticket& t) { return t.client == id; });
    model_.Forget(id);
  }

  std::mt19937 random_{GetParam()};
  const uint32_t cores_ = 1 + Below(16);
  const uint32_t depth_ = 1 + Below(12);
  Policy policy_{cores_, depth_};
  Reference model_{cores_, depth_};
  std::list<Ticket> tickets_;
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
