#include "runtime/scheduler/policy.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace npud {
namespace {

// Returns the flow whose turn it is among those that `eligible` accepts, or null.
template <typename Flow, typename Eligible>
Flow* FirstInLine(const std::vector<Flow*>& flows, const Eligible& eligible) {
  const auto rank = [](const Flow* flow) {
    return std::tuple(!flow->resuming, flow->served, flow->client);
  };
  Flow* first = nullptr;
  for (Flow* flow : flows) {
    if (eligible(*flow) && (first == nullptr || rank(flow) < rank(first))) first = flow;
  }
  return first;
}

template <typename Flow>
uint64_t TotalWeight(const std::vector<Flow*>& flows) {
  uint64_t total = 0;
  for (const Flow* flow : flows) total += flow->weight;
  return total;
}

constexpr auto kHasQueued = [](const auto& flow) { return flow.queued > 0; };
constexpr auto kHasUnadmitted = [](const auto& flow) { return flow.jobs.size() > flow.queued; };

}  // namespace

Policy::Admission Policy::Submit(PolicyEntry& entry, Time now) {
  Advance(now);
  Lane& lane = lanes_[entry.priority];
  Flow& flow = lane.flows[entry.client];
  const bool admitted = lane.queued + lane.running < depth_ || flow.unfinished() == 0;
  if (!admitted && !entry.may_wait) return Admission::kRefused;

  flow.client = entry.client;
  flow.weight = entry.weight;
  flow.busy = flow.unfinished() > 0 || now_ < flow.last_finish + kTurnaround;
  flow.resuming = flow.reserved > 0 && flow.ExpectedBack(now_);
  Unreserve(lane, flow);
  const Duration credit = std::min(kCredit, entry.expected * kCreditJobs);
  if (flow.jobs.empty()) flow.served = std::max(flow.served, lane.clock - credit / flow.weight);
  if (!flow.listed) lane.active.push_back(&flow);
  flow.listed = true;
  flow.jobs.push_back(&entry);
  ++lane.unadmitted;
  Admit(lane, flow);
  if (entry.deadline != kNever) deadlines_.emplace(entry.deadline, &entry);
  return admitted ? Admission::kAdmitted : Admission::kWaiting;
}

PolicyEntry* Policy::Start(Priority priority, Time now) {
  Lane& lane = lanes_[priority];
  if (lane.queued == 0) return nullptr;
  Advance(now);
  Prune(lane);
  if (priority == Priority::kHigh && UrgentHeldBack()) return nullptr;
  const Choice choice = Choose(lane);
  return choice.cores == 0 ? nullptr : &Begin(lane, *choice.flow, choice.cores);
}

std::vector<PolicyEntry*> Policy::StartWith(PolicyEntry& leader,
                                            const std::function<bool(PolicyEntry&)>& takes) {
  Lane& lane = lanes_[leader.priority];
  std::vector<PolicyEntry*> joined;
  std::vector<Flow*> offered = lane.active;
  for (Flow* flow = nullptr; (flow = FirstInLine(offered, kHasQueued)) != nullptr;) {
    if (takes(*flow->jobs.front())) {
      const Duration clock = lane.clock;  // A job that goes out of turn must not move the clock.
      joined.push_back(&Begin(lane, *flow, 0));
      lane.clock = clock;
    } else {
      std::erase(offered, flow);
    }
  }
  leader.billed_cores /= static_cast<float>(joined.size() + 1);
  for (PolicyEntry* entry : joined) entry->billed_cores = leader.billed_cores;
  return joined;
}

// Starts the flow's next job.
PolicyEntry& Policy::Begin(Lane& lane, Flow& flow, uint32_t cores) {
  PolicyEntry& entry = *flow.jobs.front();
  entry.cores = cores;
  entry.billed_cores = static_cast<float>(cores);
  entry.client_busy = flow.busy;
  entry.started = now_;
  entry.urgent_time_at_start = urgent_time_;
  ForgetDeadline(entry);

  // Charging ahead keeps a client with many threads from taking every core before its first bill.
  lane.clock = std::max(lane.clock, flow.served);
  flow.served += entry.expected / flow.weight;
  flow.resuming = false;
  flow.jobs.pop_front();
  --flow.queued;
  --lane.queued;
  ++flow.running;
  ++lane.running;
  flow.running_cores += entry.cores;
  lane.running_cores += entry.cores;
  flow.brief = entry.brief();
  return entry;
}

Duration Policy::Finish(PolicyEntry& entry, Time now, Duration longest) {
  Advance(now);
  Lane& lane = lanes_[entry.priority];
  Flow& flow = lane.flows.at(entry.client);
  if (entry.priority == Priority::kNormal)
    entry.preempted = (urgent_time_ - entry.urgent_time_at_start) / cores_;
  const Duration duration = now_ - entry.started - entry.preempted;
  const auto used = std::chrono::duration_cast<Duration>(std::min(duration, longest) *
                                                         double{entry.billed_cores});

  Unreserve(lane, flow);
  flow.served += used / flow.weight - entry.expected / flow.weight;
  flow.last_finish = now_;
  flow.last_unfinished = flow.unfinished();
  --flow.running;
  --lane.running;
  flow.running_cores -= entry.cores;
  lane.running_cores -= entry.cores;
  Admit(lane, flow);

  // A client that waits for each result has no job queued at this moment. Were its cores given
  // away each time, it would wait out a rival's whole job for each of its own.
  if (lane.queued > 0 && flow.busy && flow.jobs.empty() && !flow.dropped) {
    Prune(lane);
    const bool behind =
        flow.served + used / flow.weight < FirstInLine(lane.active, kHasQueued)->served;
    const bool within_share = (flow.running_cores + entry.cores) * TotalWeight(lane.active) <=
                              uint64_t{cores_} * flow.weight;
    if (behind || within_share) {
      flow.reserved = entry.cores;
      lane.reserved_cores += entry.cores;
    }
  }
  ForgetIfDone(lane, flow);
  return used;
}

std::vector<PolicyEntry*> Policy::Expire(Time now) {
  std::vector<PolicyEntry*> expired;
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    expired.push_back(deadlines_.begin()->second);
    Withdraw(*expired.back(), now);
  }
  return expired;
}

void Policy::Withdraw(PolicyEntry& entry, Time now) {
  Advance(now);
  Lane& lane = lanes_[entry.priority];
  Flow& flow = lane.flows.at(entry.client);
  const auto place = std::ranges::find(flow.jobs, &entry);
  if (std::cmp_less(place - flow.jobs.begin(), flow.queued)) {
    --flow.queued;
    --lane.queued;
  } else {
    --lane.unadmitted;
  }
  flow.jobs.erase(place);
  ForgetDeadline(entry);
  Admit(lane, flow);
}

std::vector<PolicyEntry*> Policy::Drop(ClientId client, Time now) {
  Advance(now);
  std::vector<PolicyEntry*> dropped;
  for (Lane& lane : lanes_) {
    const auto found = lane.flows.find(client);
    if (found == lane.flows.end()) continue;
    Flow& flow = found->second;
    while (!flow.jobs.empty()) {
      dropped.push_back(flow.jobs.back());
      Withdraw(*dropped.back(), now);
    }
    Unreserve(lane, flow);
    flow.dropped = true;
    ForgetIfDone(lane, flow);
  }
  return dropped;
}

Time Policy::NextEvent(Priority priority, Time now) {
  // The high-priority threads handle all deadlines, because they get a core at once.
  Time next =
      priority == Priority::kHigh && !deadlines_.empty() ? deadlines_.begin()->first : kNever;
  Lane& lane = lanes_[priority];
  if (lane.queued == 0) return next;
  Advance(now);
  if (priority == Priority::kHigh && UrgentHeldBack()) {
    if (DebtRate() >= 0) return next;
    return std::min(next, now_ + debt_ / -DebtRate() + Duration(1));
  }
  if (lane.running_cores == cores_) return next;
  Prune(lane);
  if (Choose(lane).cores > 0) return now;
  for (const Flow* flow : lane.active) {
    if (flow->ExpectedBack(now_)) next = std::min(next, flow->last_finish + kTurnaround);
  }
  return next;
}

bool Policy::OnlyQueued(const PolicyEntry& entry) const {
  const Lane& lane = lanes_[entry.priority];
  return lane.queued == 1 && lane.unadmitted == 0;
}

Load Policy::load() const {
  Load load{.depth = depth_};
  for (const Lane& lane : lanes_) {
    load.waiting += lane.queued;
    load.unfinished += lane.queued + lane.running;
  }
  return load;
}

size_t Policy::Waiting(ClientId client) const {
  size_t count = 0;
  for (const Lane& lane : lanes_) {
    if (const auto flow = lane.flows.find(client); flow != lane.flows.end())
      count += flow->second.jobs.size();
  }
  return count;
}

// Brings the accounts up to `now`. Call it before any change to what runs or waits.
void Policy::Advance(Time now) {
  if (now <= now_) return;
  const Duration passed = now - now_;
  urgent_time_ += passed * lanes_[Priority::kHigh].running_cores;
  // The debt is capped at one second's worth, and never turns into credit.
  const Duration second = std::chrono::seconds(1);
  debt_ = std::clamp(debt_ + std::min(passed, second) * DebtRate(), {}, second * cores_);
  repaying_ = debt_ >= kDebtLimit * cores_ * kNormalShare || (repaying_ && debt_ > Duration(0));
  now_ = now;
}

int64_t Policy::DebtRate() const {
  const Lane& normal = lanes_[Priority::kNormal];
  const int64_t owed = normal.queued + normal.running > 0 ? cores_ : 0;
  return owed - kNormalShare * (cores_ - lanes_[Priority::kHigh].running_cores);
}

bool Policy::UrgentHeldBack() const {
  const Lane& normal = lanes_[Priority::kNormal];
  return repaying_ && normal.queued + normal.running > 0;
}

// Chooses whose job is next, and on how many cores. The lane must have a queued job.
Policy::Choice Policy::Choose(const Lane& lane) const {
  int64_t free = cores_ - lane.running_cores - lane.reserved_cores;
  if (free == 0) return {};
  Flow& flow = *FirstInLine(lane.active, kHasQueued);
  const uint64_t weights = TotalWeight(lane.active);
  const auto fair_width = [&](const Flow& of) {
    return Width(uint64_t{cores_} * of.weight / (weights * Concurrency(of)));
  };

  // Cores come free one at a time. Some are left for a client that is behind and is running
  // narrower than its share, or it would never get to run wider.
  for (const Flow* other : lane.active) {
    const int64_t held = other->running_cores + other->reserved;
    if (held == 0 || !other->busy || other->brief || !other->jobs.empty()) continue;
    if (other->served < flow.served && fair_width(*other) > 1) {
      free -= std::max<int64_t>(0, int64_t{fair_width(*other)} * Concurrency(*other) - held);
    }
  }
  if (free <= 0) return {};
  if (flow.jobs.front()->brief()) return {&flow, 1};
  // An occasional job that nobody waits behind gets out of the way soonest on all free cores.
  if (!flow.busy && lane.queued == 1) return {&flow, Width(free)};
  return {&flow, std::min(Width(free), fair_width(flow))};
}

// Returns how many jobs an active flow keeps going at once.
uint32_t Policy::Concurrency(const Flow& flow) const {
  return std::max(flow.unfinished(), flow.ExpectedBack(now_) ? flow.last_unfinished : 1);
}

// Returns the number of cores, halved until it is within `limit` and `widest_`. Few widths mean few
// engine instances of each model.
uint32_t Policy::Width(uint64_t limit) const {
  uint32_t width = cores_;
  while (width > 1 && width > std::min<uint64_t>(limit, widest_)) width /= 2;
  return width;
}

// Admits the jobs that have become admissible after a change to one flow.
void Policy::Admit(Lane& lane, Flow& changed) const {
  const auto admit = [&lane](Flow& flow) {
    ++flow.queued;
    ++lane.queued;
    --lane.unadmitted;
  };
  if (changed.unfinished() == 0 && !changed.jobs.empty()) admit(changed);
  while (lane.unadmitted > 0 && lane.queued + lane.running < depth_) {
    admit(*FirstInLine(lane.active, kHasUnadmitted));
  }
}

// Frees the cores kept for `flow`. It pays for them as if it had used them.
void Policy::Unreserve(Lane& lane, Flow& flow) const {
  if (flow.reserved == 0) return;
  flow.served += std::min(now_ - flow.last_finish, kTurnaround) * flow.reserved / flow.weight;
  lane.reserved_cores -= std::exchange(flow.reserved, 0);
}

// Frees the reserved cores of flows that have not come back in time, and unlists the idle ones.
void Policy::Prune(Lane& lane) {
  std::erase_if(lane.active, [&](Flow* flow) {
    if (flow->ExpectedBack(now_)) return false;
    Unreserve(lane, *flow);
    flow->listed = flow->unfinished() > 0;
    return !flow->listed;
  });
}

void Policy::ForgetDeadline(const PolicyEntry& entry) {
  if (entry.deadline == kNever) return;
  const auto [first, last] = deadlines_.equal_range(entry.deadline);
  deadlines_.erase(std::find_if(first, last, [&](const auto& e) { return e.second == &entry; }));
}

void Policy::ForgetIfDone(Lane& lane, const Flow& flow) {
  if (!flow.dropped || flow.running > 0) return;
  std::erase(lane.active, &flow);
  lane.flows.erase(lane.flows.find(flow.client));
}

}  // namespace npud
