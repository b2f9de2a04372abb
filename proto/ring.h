// Lays out the shared memory through which a local client submits jobs and reads the load.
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

// This one version number covers this layout, the framing and session.proto.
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

// A stamp holds a serial number above a phase, so that an update for an old job is never mistaken
// for one of the slot's next job.
inline constexpr uint32_t kPhases = 4;
constexpr Phase PhaseOf(uint32_t stamp) { return static_cast<Phase>(stamp % kPhases); }
constexpr uint32_t WithPhase(uint32_t stamp, Phase phase) {
  return stamp - stamp % kPhases + static_cast<uint32_t>(phase);
}

struct alignas(kCacheLine) Slot {
  std::atomic<uint32_t> stamp;        // Clients sleep on this word as a futex.
  std::atomic<uint32_t> sleepers;     // This counts the client threads that need a wake-up.
  std::atomic<uint32_t> size;         // This much of `bytes` is in use.
  std::atomic<uint16_t> error;        // This is a Code, once the job is refused or finished.
  std::atomic<uint16_t> taken;        // The daemon sets this before the job can start.
  std::atomic<float> queued_seconds;  // This and the next two are set when the job finishes.
  std::atomic<float> run_seconds;
  alignas(8) std::atomic<int64_t> finished_ns;  // This time is on the daemon's clock.
  // This holds the request, and later an error's message or a ForwardResponse.
  std::array<char, 16352> bytes;
};

struct Queue {
  // This is only a hint: a client whose job is not taken soon rings the doorbell anyway.
  alignas(kCacheLine) std::atomic<uint32_t> watchers;
  alignas(kCacheLine) std::atomic<uint32_t> count;  // This counts all entries ever appended.
  std::array<std::atomic<uint32_t>, kMaxOpenJobs> entries;
};

// Each client has a Ring. It is large, but only the pages in use take memory.
struct Ring {
  PerPriority<Queue> queues;
  std::array<Slot, kMaxOpenJobs> slots;
};

// The daemon publishes the load of its devices in one LoadBoard, which is read-only to clients.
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

// The layout must not vary, because a 32-bit client may talk to a 64-bit daemon.
static_assert(sizeof(Slot) == 16384 && sizeof(Queue) == 4224 && sizeof(LoadBoard) == 1024);
static_assert(std::atomic<uint64_t>::is_always_lock_free);

}  // namespace npud::ring
