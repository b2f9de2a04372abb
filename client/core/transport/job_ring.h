// The client's end of proto/ring.h.
#pragma once

#include "client/core/transport/channel.h"
#include "proto/ring.h"

namespace npud::client {

// Of a job that has run.
struct Timing {
  Time ended;  // on the daemon's clock
  float queued_seconds = 0;
  float run_seconds = 0;
};

// Thread-safe.
class JobRing {
 public:
  struct SlotRef {
    uint32_t slot = 0;
    uint32_t stamp = 0;
  };

  struct Completion {
    Timing timing;
    std::string shapes;  // a ForwardResponse, if the outputs have shapes to report
  };

  // `channel` tells whether the daemon is still there.
  JobRing(Channel& channel, uint32_t slots, const Descriptor& memory,
          PerPriority<Descriptor> doorbells);

  // Takes a slot, until Collect() or Abandon(). Throws kLimit if all are taken.
  SlotRef Submit(const v1::ForwardRequest& request);

  // A ticket whose slot has been given back counts as finished.
  ring::Phase PhaseOf(SlotRef ref) const;
  // Whether the daemon has looked at the job of a ticket that still has its slot.
  bool Taken(SlotRef ref) const { return ring().slots[ref.slot].taken != 0; }
  // Blocks until the job has got at least as far as `phase`, spinning first if that is expected
  // `soon`. Throws if the daemon goes.
  void Await(SlotRef ref, ring::Phase phase, bool soon);

  // Gives back the slot of a job that has ended. Throws its error, if it failed.
  Completion Collect(SlotRef ref);
  // Gives back the slot whenever the job ends.
  void Abandon(SlotRef ref);

 private:
  ring::Ring& ring() const { return mapping_.As<ring::Ring>(); }
  uint32_t TakeSlot() NPUD_REQUIRES(mutex_);
  bool Spin(SlotRef ref, ring::Phase phase);

  Channel& channel_;
  const uint32_t slots_;
  const Mapping mapping_;
  const PerPriority<Descriptor> doorbells_;

  // Spinning in vain takes a core that the daemon may need, so each miss doubles a pause from it.
  std::atomic<uint32_t> spin_pause_ = 0;
  std::atomic<int32_t> waits_until_spin_ = 0;

  Mutex mutex_;
  std::vector<uint32_t> free_ NPUD_GUARDED_BY(mutex_);  // the latest used, and so cached, is last
  std::vector<SlotRef> abandoned_ NPUD_GUARDED_BY(mutex_);
  PerPriority<uint32_t> appended_ NPUD_GUARDED_BY(mutex_){};
};

}  // namespace npud::client
