// Decides which job one device runs next, and on how many cores. It has no thread, lock or clock:
// the caller passes the time, which never goes back. docs/scheduling.md states the rules.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "proto/base/job_types.h"
#include "proto/base/time.h"

namespace npud {

enum class ClientId : uint64_t {};

// Describes a job to the policy. It must stay in place until the policy has handed it back.
struct PolicyEntry {
  ClientId client{};
  uint32_t weight = 1;
  Priority priority = Priority::kNormal;
  bool may_wait = false;   // If the queue is full, the job waits and is not refused.
  Time deadline = kNever;  // The job must start by then.
  Duration expected{};     // This is the likely cost in cores times duration, or zero if unknown.

  // The policy sets these when the job starts.
  uint32_t cores = 0;        // This is zero if the job is merged into another's run.
  float billed_cores = 0;    // This is the job's share of the cores of its run.
  bool client_busy = false;  // The client is likely to send another job at once.
  Time started;
  Duration urgent_time_at_start{};
  Duration preempted{};  // The policy sets this when the job finishes.

  // Returns whether the job is too short to gain from a second core, or to be worth a wake-up.
  bool brief() const {
    return expected > Duration::zero() && expected < std::chrono::microseconds(50);
  }
};

class Policy {
 public:
  enum class Admission { kAdmitted, kWaiting, kRefused };

  // A client that sends its next job within this time of its last result counts as busy.
  static constexpr Duration kTurnaround = std::chrono::milliseconds(1);
  // A client that does not use its share saves up at most this much device time, and this many
  // jobs' worth. Without the second cap, many new clients with tiny jobs would starve others.
  static constexpr Duration kCredit = std::chrono::milliseconds(50);
  static constexpr int64_t kCreditJobs = 16;
  // Unfinished normal work is owed one part in this many of the device.
  static constexpr int64_t kNormalShare = 20;
  // Once normal work is owed this much of the whole device, urgent jobs wait until it is repaid.
  static constexpr Duration kDebtLimit = std::chrono::milliseconds(5);

  // Each priority has a lane of `cores` cores; the high lane's take precedence when both run.
  // No job gets more than `widest` of them.
  Policy(uint32_t cores, uint32_t depth, uint32_t widest = UINT32_MAX)
      : cores_(cores), depth_(depth), widest_(widest) {}

  // Keeps a pointer to `entry` unless the job is refused.
  Admission Submit(PolicyEntry& entry, Time now);

  // Starts the next job and returns it with `cores` set, or returns null if none can start now.
  PolicyEntry* Start(Priority priority, Time now);
  // Merges into the run of `leader`, which Start() has just returned, the jobs of its priority that
  // `takes` accepts. Each client's next job is offered in turn. The merged jobs share the bill.
  std::vector<PolicyEntry*> StartWith(PolicyEntry& leader,
                                      const std::function<bool(PolicyEntry&)>& takes);
  // Hands back a started job, and returns the device time that it used. `longest` caps the billed
  // duration, so that the job does not pay for time in which other processes had its cores.
  Duration Finish(PolicyEntry& entry, Time now, Duration longest = Duration::max());

  // These three hand back jobs that have not started.
  std::vector<PolicyEntry*> Expire(Time now);
  void Withdraw(PolicyEntry& entry, Time now);
  // Drop() also forgets the client, which must submit no more.
  std::vector<PolicyEntry*> Drop(ClientId client, Time now);

  // Returns when Start() or Expire() may next return a job, if nothing else happens. The result is
  // `now` if Start() would return one now, and kNever if there is nothing to wait for.
  Time NextEvent(Priority priority, Time now);

  // Returns whether `entry`, which has been submitted, is admitted and waits alone in its lane.
  bool OnlyQueued(const PolicyEntry& entry) const;
  Load load() const;
  // Returns how many of the client's jobs have not started, whether or not they are admitted.
  size_t Waiting(ClientId client) const;

 private:
  // Holds one client's jobs at one priority.
  struct Flow {
    ClientId client{};
    uint32_t weight = 1;
    Duration served{};  // This is device time over weight. The least served flow goes first.
    std::deque<PolicyEntry*> jobs;  // These have not started. The first `queued` are admitted.
    uint32_t queued = 0;
    uint32_t running = 0;
    uint32_t running_cores = 0;
    bool brief = false;   // The flow's most recently started job was brief.
    bool busy = false;    // Its latest job came during another, or within kTurnaround of one.
    bool listed = false;  // The flow is in Lane::active.
    bool dropped = false;
    bool resuming = false;  // The flow has come back for its reserved cores, and so goes first.
    Time last_finish = Time::min();
    uint32_t last_unfinished = 0;  // This was unfinished() just before `last_finish`.
    uint32_t reserved = 0;  // These cores have been kept for its next job since `last_finish`.

    uint32_t unfinished() const { return queued + running; }
    bool ExpectedBack(Time now) const { return busy && now < last_finish + kTurnaround; }
  };

  struct Lane {
    std::unordered_map<ClientId, Flow> flows;
    std::vector<Flow*> active;  // These flows have jobs, or are expected back.
    Duration clock{};           // This is the highest `served` that a flow had when it was picked.
    uint32_t queued = 0;
    uint32_t unadmitted = 0;
    uint32_t running = 0;
    uint32_t running_cores = 0;
    uint32_t reserved_cores = 0;
  };

  struct Choice {
    Flow* flow = nullptr;
    uint32_t cores = 0;  // This is zero if no job can start.
  };

  PolicyEntry& Begin(Lane& lane, Flow& flow, uint32_t cores);
  void Advance(Time now);
  int64_t DebtRate() const;
  bool UrgentHeldBack() const;
  Choice Choose(const Lane& lane) const;
  uint32_t Concurrency(const Flow& flow) const;
  uint32_t Width(uint64_t limit) const;
  void Admit(Lane& lane, Flow& changed) const;
  void Unreserve(Lane& lane, Flow& flow) const;
  void Prune(Lane& lane);
  void ForgetDeadline(const PolicyEntry& entry);
  static void ForgetIfDone(Lane& lane, const Flow& flow);

  const uint32_t cores_;
  const uint32_t depth_;
  const uint32_t widest_;
  PerPriority<Lane> lanes_;
  std::multimap<Time, PolicyEntry*> deadlines_;

  Time now_{};
  Duration urgent_time_{};  // This sums cores times duration over all urgent jobs so far.
  Duration debt_{};         // Normal work is owed this, in cores times duration times kNormalShare.
  bool repaying_ = false;
};

}  // namespace npud
