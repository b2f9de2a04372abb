// Carries requests from the daemon to a worker, and their replies back, one at a time.
//
// Messages lie in shared memory, so a short job needs no copy through the kernel. A socket wakes a
// side that sleeps, carries descriptors, and shows at once when the other side has died. The worker
// can write all of the shared memory at any time, so the daemon copies out what it reads.
#pragma once

#include <optional>
#include <vector>

#include "proto/base/posix.h"

namespace npud::worker {

// This names the model's own file, in a folder that is to be prepared.
inline constexpr const char* kSourceFile = "source.onnx";
// A new npud-worker process finds the socket and the memory of its mailbox at these descriptors.
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kMemoryDescriptor = 4;

// Each side has one object, which is not thread-safe.
class Mailbox {
 public:
  enum Side : uint8_t { kDaemon, kWorker };
  enum class Arrival : uint8_t { kMessage, kTimeout, kClosed };

  // Only the pages that are used take memory.
  static constexpr size_t kCapacity = 1U << 20U;

  struct Sizes {
    uint64_t message = 0;
    uint64_t total = 0;  // This includes the bytes that follow the message, and may pass kCapacity.
  };

  // The kernel vouches for `pid`. The worker only claims `thread`.
  struct Greeting {
    pid_t pid = 0;
    pid_t thread = 0;
  };

  struct Ends {
    Descriptor daemon_socket;
    Descriptor worker_socket;
    Descriptor memory;
  };

  static Ends Create();
  Mailbox(Side side, Descriptor socket, const Descriptor& memory);

  // A worker greets the daemon once, before all else. The daemon gets nothing if it has not by
  // `end`.
  void Greet() const;
  std::optional<Greeting> AwaitGreeting(Time end) const;

  std::span<std::byte> bytes() const { return shared().bytes; }
  // Publishes what has been written to bytes(). It never blocks, and returns false if the
  // descriptors could not be sent.
  bool Send(Sizes sizes, std::span<const int> descriptors = {});
  // Waits for the other side's message. It polls for `spin` before it sleeps.
  Arrival Await(Time end, Duration spin);
  Sizes received() const { return {other().message, other().total}; }
  // Returns the descriptors that came with a request. Only a worker gets any.
  std::vector<Descriptor> TakeDescriptors(size_t count);

  // Returns whether the worker has begun on the latest request.
  bool taken() const { return shared().taken == expected_; }
  // A worker that crashes stores the signal's number here.
  std::atomic<int>& crash_signal() const { return shared().crash_signal; }

 private:
  struct alignas(64) Outbox {
    std::atomic<uint32_t> sent;
    std::atomic<bool> sleeping;
    std::atomic<int> core;  // The latest message was sent from this core.
    std::atomic<uint64_t> message;
    std::atomic<uint64_t> total;
  };

  struct Shared {
    std::array<Outbox, 2> outboxes;
    alignas(64) std::atomic<uint32_t> taken;
    std::atomic<int> crash_signal;
    alignas(64) std::array<std::byte, kCapacity> bytes;
  };

  Shared& shared() const { return memory_.As<Shared>(); }
  Outbox& own() const { return shared().outboxes[side_]; }
  Outbox& other() const { return shared().outboxes[1 - side_]; }
  bool AwaitReadable(Time end) const;
  bool ReceivePacket();

  Side side_;
  Descriptor socket_;
  Mapping memory_;
  uint32_t expected_;  // This is the other side's count of messages once the next has come.
  std::vector<Descriptor> descriptors_;
};

}  // namespace npud::worker
