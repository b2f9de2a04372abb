// Makes calls on one worker, and notices when it has died.
#pragma once

#include <functional>

#include "runtime/devices/worker_process.h"
#include "runtime/devices/worker_regions.h"
#include "runtime/devices/worker_replies.h"
#include "runtime/worker/mailbox.h"

namespace npud {

// A call throws this if its worker has ended, or has been killed for not answering.
struct WorkerLost : Error {
  // A call that is not `taken` was never begun. `crash_signal` is zero unless the call crashed the
  // worker.
  WorkerLost(int crash_signal, bool taken, bool timed_out);

  bool crashed;
  bool taken;
  bool timed_out;
};

// Returns `call()`. If the worker is lost through no fault of the call's, it is made again.
template <typename Call>
auto RepeatIfKilled(const Call& call) {
  constexpr int kMaxLosses = 3;
  constexpr int kMaxDeadOnArrival = 100;  // All idle workers die with their parent.
  for (int losses = 0, dead_on_arrival = 0;;) {
    try {
      return call();
    } catch (const WorkerLost& lost) {
      ++(lost.taken ? losses : dead_on_arrival);
      if (lost.crashed || losses == kMaxLosses || dead_on_arrival == kMaxDeadOnArrival) throw;
    }
  }
}

// A worker is killed if it takes longer than this over a call that runs no model.
inline constexpr Duration kControlTimeout = std::chrono::seconds(10);
// To open a device can take longer, since a driver may have to start.
inline constexpr Duration kOpenTimeout = std::chrono::minutes(2);

// Says how long to wait for a call.
struct CallWait {
  static CallWait Within(Duration timeout, std::stop_token stop_token = {}) {
    return {std::move(stop_token), Clock::now() + timeout};
  }

  std::stop_token stop_token;  // A stop request kills the worker, and the call throws kCancelled.
  Time end = kNever;
  // If this is set, a stop request calls it first, and the worker then has a moment to end the
  // call.
  std::function<void(pid_t thread)> cancel;
};

// Holds one mailbox of a worker, whose process lives while it has any. This class is not
// thread-safe.
class WorkerConnection {
 public:
  WorkerConnection(std::shared_ptr<WorkerProcess> process, worker::Mailbox mailbox, pid_t thread)
      : process_(std::move(process)), mailbox_(std::move(mailbox)), thread_(thread) {}

  const std::shared_ptr<WorkerProcess>& process() const { return process_; }
  WorkerRegions& regions() { return regions_; }
  void SetPriority(Priority priority);

  // Returns the next request, for the caller to fill in.
  worker::Request& NewRequest(uint64_t model = 0, const Lease& lease = {});
  // Sends it and returns the reply, which is valid until the next call, as is data(). Throws the
  // worker's error, or WorkerLost.
  const worker::Reply& Call(const CallWait& wait = CallWait::Within(kControlTimeout),
                            std::span<const int> descriptors = {});
  const worker::Reply& reply() const { return reply_; }
  // Returns the bytes that followed the latest reply's message.
  std::span<const std::byte> data() const { return data_; }

  // Returns how long the latest call took, and the most that the worker's threads ran for it.
  Duration call_time() const { return call_time_; }
  Duration TakeCpuTime();
  uint64_t calls() const { return calls_; }

 private:
  void ApplyPriority() const;
  void Exchange(const CallWait& wait, std::span<const int> descriptors);
  worker::Mailbox::Arrival AwaitReply(const CallWait& wait);

  const std::shared_ptr<WorkerProcess> process_;
  worker::Mailbox mailbox_;
  const pid_t thread_;
  std::optional<Priority> priority_;
  bool brief_ = false;
  WorkerRegions regions_;
  worker::Request request_;
  worker::Reply reply_;
  std::span<const std::byte> data_;
  Duration call_time_ = Duration::max();
  Duration cpu_time_{};
  uint64_t calls_ = 0;
};

}  // namespace npud
