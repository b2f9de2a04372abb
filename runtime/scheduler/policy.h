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

// A job, as the policy sees it. It must stay in place until the policy has handed it back.
struct PolicyEntry {
  ClientId client{};
  uint32_t weight = 1;
  Priority priority = Priority::kNormal;
  bool may_wait = false;   // for admission, where others are refused
  Time deadline = kNever;  // to start by
  Duration expected{};     // cores times duration; zero if unknown

  // Set when it starts.
  uint32_t cores = 0;        // zero if it runs as part of another
  float billed_cores = 0;    // its part of those of its run
  bool client_busy = false;  // another job is likely to follow at once
  Time started;
  Duration urgent_time_at_start{};
  Duration preempted{};  // set when it finishes

  // Too short to gain from a second core, or to be worth a wake-up.
  bool brief() const {
    return expected > Duration::zero() && expected < std::chrono::microseconds(50);
  }
};

class Policy {
 public:
  enum class Admission { kAdmitted, kWaiting, kRefused };

  // A client that sends its next job within this time of its last result counts as busy.
  static constexpr Duration kTurnaround = std::chrono::milliseconds(1);
  // The most device time that a client can save up by not using its share, and the most jobs'
  // worth. Without the second, a crowd of newcomers with tiny jobs would shut others out for long.
  static constexpr Duration kCredit = std::chrono::milliseconds(50);
  static constexpr int64_t kCreditJobs = 16;
  // Waiting normal work is owed one part in this many of the device...
  static constexpr int64_t kNormalShare = 20;
  // ...and urgent jobs are held back, until it is repaid, once this much of the whole device is.
  static constexpr Duration kDebtLimit = std::chrono::milliseconds(5);

  // Each priority has a lane of `cores` cores; the high lane's take precedence when both run.
  // No job gets more than `widest` of them.
  Policy(uint32_t cores, uint32_t depth, uint32_t widest = UINT32_MAX)
      : cores_(cores), depth_(depth), widest_(widest) {}

  // Keeps the ticket unless it is refused.
  Admission Submit(PolicyEntry& entry, Time now);

  // The job to start now, with `cores` set; null if there is none.
  PolicyEntry* Start(Priority priority, Time now);
  // Straight after Start(): also starts the jobs of `leader`'s priority that `takes` accepts, as
  // parts of its run. It offers each client's next job, in their turns. They share the bill.
  std::vector<PolicyEntry*> StartWith(PolicyEntry& leader,
                                      const std::function<bool(PolicyEntry&)>& takes);
  // Hands back a started job, and returns the device time that it used. `longest` is the most
  // that it can really have run, where other processes have taken its cores for the rest.
  Duration Finish(PolicyEntry& entry, Time now, Duration longest = Duration::max());

  // These hand back jobs that have not started.
  std::vector<PolicyEntry*> Expire(Time now);
  void Withdraw(PolicyEntry& entry, Time now);
  // Also forgets the client, which must submit no more.
  std::vector<PolicyEntry*> Drop(ClientId client, Time now);

  // When Start() or Expire() may next have something, if nothing else happens: `now` if Start()
  // has, or kNever.
  Time NextEvent(Priority priority, Time now);

  // Whether the ticket is admitted, and no other of its priority waits.
  bool OnlyQueued(const PolicyEntry& entry) const;
  Load load() const;
  // Its jobs that have not started, admitted or not.
  size_t Waiting(ClientId client) const;

 private:
  // One client's jobs at one priority.
  struct Flow {
    ClientId client{};
    uint32_t weight = 1;
    Duration served{};              // device time over weight; the least served goes first
    std::deque<PolicyEntry*> jobs;  // not started; the first `queued` are admitted
    uint32_t queued = 0;
    uint32_t running = 0;
    uint32_t running_cores = 0;
    bool brief = false;   // its latest job to start was
    bool busy = false;    // its latest job came within kTurnaround
    bool listed = false;  // in Lane::active
    bool dropped = false;
    bool resuming = false;  // it has come back for the cores kept for it, and so goes first
    Time last_finish = Time::min();
    uint32_t last_unfinished = 0;  // just before then
    uint32_t reserved = 0;         // cores kept for its next job, since last_finish

    uint32_t unfinished() const { return queued + running; }
    bool ExpectedBack(Time now) const { return busy && now < last_finish + kTurnaround; }
  };

  struct Lane {
    std::unordered_map<ClientId, Flow> flows;
    std::vector<Flow*> active;  // those with jobs, or expected back
    Duration clock{};           // the most that any flow had been served when it was picked
    uint32_t queued = 0;
    uint32_t unadmitted = 0;
    uint32_t running = 0;
    uint32_t running_cores = 0;
    uint32_t reserved_cores = 0;
  };

  struct Choice {
    Flow* flow = nullptr;
    uint32_t cores = 0;  // zero if it cannot start
  };

  PolicyEntry& Begin(Lane& lane, Flow& flow, uint32_t cores);
  void Advance(Time now);
  int64_t DebtRate() const;
  bool UrgentHeldBack() const;
  Choice Choose(const Lane& lane) const;
  uint32_t SideBySide(const Flow& flow) const;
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
  Duration urgent_time_{};  // cores times duration, of all urgent jobs ever
  Duration debt_{};         // to normal work: cores times duration, times kNormalShare
  bool repaying_ = false;
};

}  // namespace npud
