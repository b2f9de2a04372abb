#include "client/core/transport/job_ring.h"

#include <sys/mman.h>

#include "proto/base/job_checks.h"

namespace npud::client {
namespace {

using ring::Phase;
using std::memory_order_relaxed;
using std::chrono::microseconds;

// A daemon thread that is watching the ring takes a job well within this time.
constexpr Duration kPickUpTime = microseconds(20);
// This is long enough for a sleeping daemon thread to wake and run a short job.
constexpr Duration kSpinTime = microseconds(300);
constexpr uint32_t kLongestSpinPause = 256;
constexpr Duration kLivenessInterval = std::chrono::milliseconds(50);

Phase PhaseIn(uint32_t stamp, JobRing::SlotRef ref) {
  const bool same_job = ring::WithPhase(stamp, Phase::kSubmitted) == ref.stamp;
  return same_job ? ring::PhaseOf(stamp) : Phase::kFinished;
}

}  // namespace

JobRing::JobRing(Channel& channel, uint32_t slots, const Descriptor& memory,
                 PerPriority<Descriptor> doorbells)
    : channel_(channel),
      slots_(std::min(slots, kMaxOpenJobs)),
      mapping_(memory.get(), sizeof(ring::Ring), PROT_READ | PROT_WRITE),
      doorbells_(std::move(doorbells)),
      free_(slots_) {
  for (uint32_t i = 0; i < slots_; ++i) free_[i] = slots_ - 1 - i;
  abandoned_.reserve(kMaxOpenJobs);
}

JobRing::SlotRef JobRing::Submit(const v1::ForwardRequest& request) {
  const size_t size = request.ByteSizeLong();
  if (size > sizeof(ring::Slot::bytes))
    throw Error(Code::kLimit, "the job's description is too long");
  const auto priority = static_cast<Priority>(request.priority());
  ring::Queue& queue = ring().queues[priority];
  SlotRef ref;
  {
    const Lock lock(mutex_);
    ref.slot = TakeSlot();
    ring::Slot& slot = ring().slots[ref.slot];
    ref.stamp =
        ring::WithPhase(slot.stamp.load(memory_order_relaxed) + ring::kPhases, Phase::kSubmitted);
    request.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(slot.bytes.data()));
    slot.size.store(static_cast<uint32_t>(size), memory_order_relaxed);
    slot.taken.store(0, memory_order_relaxed);
    slot.stamp.store(ref.stamp, memory_order_relaxed);
    const uint32_t count = appended_[priority]++;
    queue.entries[count % kMaxOpenJobs].store(ref.slot, memory_order_relaxed);
    queue.count.store(count + 1, std::memory_order_release);
  }
  if (queue.watchers.load(memory_order_relaxed) == 0 ||
      !PollUntil(kPickUpTime, [&] { return PhaseOf(ref) != Phase::kSubmitted; })) {
    Notify(doorbells_[priority].get());
  }
  return ref;
}

Phase JobRing::PhaseOf(SlotRef ref) const {
  return PhaseIn(ring().slots[ref.slot].stamp.load(std::memory_order_acquire), ref);
}

void JobRing::Await(SlotRef ref, Phase phase, bool soon) {
  if (PhaseOf(ref) >= phase || (soon && Spin(ref, phase))) return;
  ring::Slot& slot = ring().slots[ref.slot];
  ++slot.sleepers;
  bool alive = true;
  for (uint32_t stamp = slot.stamp; alive && PhaseIn(stamp, ref) < phase; stamp = slot.stamp) {
    alive = FutexWait(slot.stamp, stamp, kLivenessInterval) || channel_.alive();
  }
  --slot.sleepers;
  if (PhaseOf(ref) < phase) throw channel_.MarkUnusable();
}

JobRing::Completion JobRing::Collect(SlotRef ref) {
  const ring::Slot& slot = ring().slots[ref.slot];
  const Lock lock(mutex_);
  free_.push_back(ref.slot);
  const auto code = static_cast<Code>(slot.error.load(memory_order_relaxed));
  // The daemon cancels jobs only when it drops their client.
  if (code == Code::kCancelled || code == Code::kUnavailable) throw channel_.MarkUnusable();
  const auto payload = std::string_view(slot.bytes.data(), slot.bytes.size()).substr(0, slot.size);
  if (code != Code::kOk) throw Error(code, payload);
  return {
      {Time(std::chrono::nanoseconds(slot.finished_ns.load(memory_order_relaxed))),
       slot.queued_seconds.load(memory_order_relaxed), slot.run_seconds.load(memory_order_relaxed)},
      std::string(payload)};
}

void JobRing::Abandon(SlotRef ref) {
  const Lock lock(mutex_);
  abandoned_.push_back(ref);
}

uint32_t JobRing::TakeSlot() {
  std::erase_if(abandoned_, [this](SlotRef ref) NPUD_REQUIRES(mutex_) {
    const bool ended = PhaseOf(ref) >= Phase::kRefused;
    if (ended) free_.push_back(ref.slot);
    return ended;
  });
  CheckOpenJobs(slots_ - free_.size(), slots_);
  const uint32_t slot = free_.back();
  free_.pop_back();
  return slot;
}

bool JobRing::Spin(SlotRef ref, Phase phase) {
  if (waits_until_spin_.load(memory_order_relaxed) > 0) {
    waits_until_spin_.fetch_sub(1, memory_order_relaxed);
    return false;
  }
  const bool hit = PollUntil(kSpinTime, [&] { return PhaseOf(ref) >= phase; });
  const uint32_t pause = spin_pause_.load(memory_order_relaxed);
  spin_pause_.store(hit ? pause / 2 : std::min(pause * 2 + 1, kLongestSpinPause),
                    memory_order_relaxed);
  if (!hit) waits_until_spin_.store(static_cast<int32_t>(pause), memory_order_relaxed);
  return hit;
}

}  // namespace npud::client
