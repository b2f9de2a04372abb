// The shared memory through which a local client submits jobs and reads the load.
//
// The client writes a serialised ForwardRequest into a free slot, stamps the slot, and appends
// its index to the queue of the job's priority. Unless a daemon thread is watching that queue, it
// then rings the queue's doorbell, an eventfd. The daemon moves the stamp through its phases.
//
// The client can write all of Ring at any time. The daemon copies a value out before it checks
// it, and keeps its own position elsewhere.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "proto/base/error.h"
#include "proto/base/job_types.h"
#include "proto/base/limits.h"

namespace npud::ring {

// Of this layout, the framing and session.proto together.
inline constexpr uint32_t kProtocolVersion = 2;

inline void CheckVersions(uint32_t client, uint32_t daemon) {
  if (client == daemon) return;
  throw Error(Code::kUnsupported,
              "the client library speaks protocol {} and the daemon {}; upgrade the {}", client,
              daemon, client < daemon ? "client library" : "daemon");
}

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kMaxSpilledBytes = 4U << 20U;

enum class Phase : uint32_t { kSubmitted, kAccepted, kRefused, kFinished };

// A stamp is a serial number above a phase, so news of an old job never hits the slot's next one.
inline constexpr uint32_t kPhases = 4;
constexpr Phase PhaseOf(uint32_t stamp) { return static_cast<Phase>(stamp % kPhases); }
constexpr uint32_t WithPhase(uint32_t stamp, Phase phase) {
  return stamp - stamp % kPhases + static_cast<uint32_t>(phase);
}

struct alignas(kCacheLine) Slot {
  std::atomic<uint32_t> stamp;        // a futex
  std::atomic<uint32_t> sleepers;     // client threads that need a wake-up
  std::atomic<uint32_t> size;         // of `bytes`
  std::atomic<uint16_t> error;        // a Code, once refused or finished
  std::atomic<uint16_t> taken;        // not zero from before the job can start
  std::atomic<float> queued_seconds;  // of the finished job
  std::atomic<float> run_seconds;
  alignas(8) std::atomic<int64_t> finished_ns;  // on the daemon's clock
  std::array<char, 16352> bytes;  // the request; then an error's message, or a ForwardResponse
};

struct Queue {
  // Only a hint: a client whose job is not taken soon rings anyway.
  alignas(kCacheLine) std::atomic<uint32_t> watchers;
  alignas(kCacheLine) std::atomic<uint32_t> count;  // of all entries ever appended
  std::array<std::atomic<uint32_t>, kMaxOpenJobs> entries;
};

// Only the pages in use take memory.
struct Ring {
  PerPriority<Queue> queues;
  std::array<Slot, kMaxOpenJobs> slots;
};

// One for the daemon, and read-only to clients.
struct LoadBoard {
  struct alignas(8) Counts {
    uint32_t waiting;
    uint32_t unfinished;
  };
  struct alignas(kCacheLine) Device {
    std::atomic<Counts> counts;
  };
  std::array<Device, kMaxDevices> devices;
};

// A 32-bit client may talk to a 64-bit daemon.
static_assert(sizeof(Slot) == 16384 && sizeof(Queue) == 4224 && sizeof(LoadBoard) == 1024);
static_assert(std::atomic<uint64_t>::is_always_lock_free);

}  // namespace npud::ring
