// Calls on a daemon, as session.proto has them.
#pragma once

#include <condition_variable>
#include <map>

#include "client/core/transport/link.h"
#include "npud/v1/session.pb.h"
#include "proto/base/error.h"
#include "proto/base/mutex.h"

namespace npud::client {

struct Reply {
  v1::session::Response response;
  std::vector<Descriptor> descriptors;

  // Throws if it did not arrive.
  Descriptor& descriptor(size_t index);
};

// The daemon has gone or is stopping, so the call may succeed on the next one.
struct DaemonGone : Error {
  using Error::Error;
};

// A daemon answers, but is draining.
struct DaemonIsStopping : Error {
  using Error::Error;
};

// Thread-safe: one thread's slow call holds up no other's. Its calls throw the daemon's error, or
// kUnavailable if the daemon has gone.
class Channel {
 public:
  using Request = v1::session::Request;

  // Greets the daemon at NPUD_ADDRESS, or else in the usual places. Throws kUnavailable with all
  // that it tried.
  explicit Channel(bool observer);

  Reply& welcome() { return welcome_; }
  const Reply& welcome() const { return welcome_; }

  // Blocks for the reply.
  Reply Call(Request request, std::vector<int> descriptors = {}) {
    return ValueOrThrow(TryCall(std::move(request), std::move(descriptors)));
  }
  // Works as Call(), but returns the daemon's refusal. It still throws DaemonGone.
  Result<Reply> TryCall(Request request, std::vector<int> descriptors = {}) {
    return TryTake(Post(request, std::move(descriptors)));
  }
  v1::session::Status GetStatus();

  // The parts of a call. Its id stays open until Take() or Forget().
  uint64_t Post(Request& request, std::vector<int> descriptors = {});
  // Whether the reply has come by `end`.
  bool Await(uint64_t id, Time end) { return Await(id, end, /*admission=*/false); }
  // Waits for the first word on a job, and says whether it was admitted.
  bool AwaitAdmission(uint64_t id);
  Reply Take(uint64_t id) { return ValueOrThrow(TryTake(id)); }
  void Forget(uint64_t id);
  // For a request that has no reply.
  void Tell(const Request& request, std::vector<int> descriptors = {});

  struct Traffic {
    size_t open = 0;
    size_t unanswered = 0;
    uint32_t room = 0;  // in a device's queue, when the daemon last said
  };
  Traffic traffic() const;

  // These never block.
  bool alive() const { return !lost_ && link_->alive(); }
  // Whether it takes new work: the daemon is alive, and is not stopping.
  bool usable();
  // Whether it is already known not to. This makes no system call.
  bool given_up() const { return given_up_; }
  // Returns the error for a call that the daemon will not complete.
  DaemonGone GiveUp();

  const std::string& address() const { return address_; }
  bool remote() const { return remote_; }

 private:
  struct OpenCall {
    bool admitted = false;
    bool forgotten = false;
    std::optional<Reply> reply;
  };

  void Open(const std::string& address, bool observer);
  bool Await(uint64_t id, Time end, bool admission);
  Result<Reply> TryTake(uint64_t id);
  Reply CallBriefly(Request request);
  bool ReadOne(Time end);
  [[noreturn]] void Fail(const std::exception& cause);

  std::string address_;
  bool remote_ = false;
  std::unique_ptr<Link> link_;
  Reply welcome_;
  std::atomic<bool> lost_ = false;
  std::atomic<bool> given_up_ = false;
  Mutex sending_;

  mutable Mutex mutex_;
  uint64_t last_id_ NPUD_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, OpenCall> open_ NPUD_GUARDED_BY(mutex_);
  Traffic traffic_ NPUD_GUARDED_BY(mutex_);
  bool reading_ NPUD_GUARDED_BY(mutex_) = false;  // a thread receives for all
  std::condition_variable_any read_ended_;
};

}  // namespace npud::client
