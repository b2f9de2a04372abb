// Implements the client's end of the job ring in proto/ring.h.
#pragma once

#include "client/core/transport/channel.h"
#include "proto/ring.h"

namespace npud::client {

// Says when a job ended, and how long it queued and ran.
struct Timing {
  Time ended;  // This time is on the daemon's clock.
  float queued_seconds = 0;
  float run_seconds = 0;
};

// Submits jobs to a local daemon through shared memory, and waits for them. It is thread-safe.
class JobRing {
 public:
  struct SlotRef {
    uint32_t slot = 0;
    uint32_t stamp = 0;
  };

  struct Completion {
    Timing timing;
    std::string shapes;  // This is a serialised ForwardResponse, or empty if no shapes came.
  };

  // `channel` must outlive the ring, which asks it whether the daemon is still there.
  JobRing(Channel& channel, uint32_t slots, const Descriptor& memory,
          PerPriority<Descriptor> doorbells);

  // Submits a job, which holds a slot until Collect() or Abandon(). Throws kLimit if none is free.
  SlotRef Submit(const v1::ForwardRequest& request);

  // Returns the job's phase. A job whose slot has been reused counts as finished.
  ring::Phase PhaseOf(SlotRef ref) const;
  // Returns whether the daemon has looked at the job, which must still hold its slot.
  bool Taken(SlotRef ref) const { return ring().slots[ref.slot].taken != 0; }
  // Blocks until the job has got at least as far as `phase`, spinning first if that is expected
  // `soon`. Throws if the daemon goes.
  void Await(SlotRef ref, ring::Phase phase, bool soon);

  // Gives back the slot of a job that has ended. Throws its error, if it failed.
  Completion Collect(SlotRef ref);
  // Lets the slot be reused once the job ends, without waiting for that.
  void Abandon(SlotRef ref);

 private:
  ring::Ring& ring() const { return mapping_.As<ring::Ring>(); }
  uint32_t TakeSlot() NPUD_REQUIRES(mutex_);
  bool Spin(SlotRef ref, ring::Phase phase);

  Channel& channel_;
  const uint32_t slots_;
  const Mapping mapping_;
  const PerPriority<Descriptor> doorbells_;

  // Spinning in vain takes a core that the daemon may need, so each miss doubles the number of
  // waits that skip the spin.
  std::atomic<uint32_t> spin_pause_ = 0;
  std::atomic<int32_t> waits_until_spin_ = 0;

  Mutex mutex_;
  // The last slot is the most recently used, and so the likeliest to be in the CPU's cache.
  std::vector<uint32_t> free_ NPUD_GUARDED_BY(mutex_);
  std::vector<SlotRef> abandoned_ NPUD_GUARDED_BY(mutex_);
  PerPriority<uint32_t> appended_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace npud::client
