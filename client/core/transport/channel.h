// Makes the calls of session.proto on a daemon.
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

  // Throws kLimit if the descriptor did not arrive, as when the process has too many open files.
  Descriptor& descriptor(size_t index);
};

// The daemon has gone or is stopping, so the call may succeed on the next one.
struct DaemonGone : Error {
  using Error::Error;
};

// The daemon answers, but is draining and takes no new clients.
struct DaemonIsStopping : Error {
  using Error::Error;
};

// Multiplexes calls over one link. It is thread-safe, and one thread's slow call holds up no
// other's. Calls throw the daemon's error, or DaemonGone if the daemon has gone.
class Channel {
 public:
  using Request = v1::session::Request;

  // Connects to the daemon at NPUD_ADDRESS, or else at the user's and then the system's socket. If
  // none answers, throws kUnavailable with the addresses that it tried.
  explicit Channel(bool observer);

  Reply& welcome() { return welcome_; }
  const Reply& welcome() const { return welcome_; }

  // Sends a request, and blocks until its reply comes.
  Reply Call(Request request, std::vector<int> descriptors = {}) {
    return ValueOrThrow(TryCall(std::move(request), std::move(descriptors)));
  }
  // Works as Call(), but returns the daemon's refusal. It still throws DaemonGone.
  Result<Reply> TryCall(Request request, std::vector<int> descriptors = {}) {
    return TryTake(Post(request, std::move(descriptors)));
  }
  v1::session::Status GetStatus();

  // Sends a request without waiting. The id that it returns stays open until Take() or Forget().
  uint64_t Post(Request& request, std::vector<int> descriptors = {});
  // Returns whether the reply has come by `end`.
  bool Await(uint64_t id, Time end) { return Await(id, end, /*admission=*/false); }
  // Waits for the daemon's first response to a job, and returns whether the job was admitted.
  bool AwaitAdmission(uint64_t id);
  Reply Take(uint64_t id) { return ValueOrThrow(TryTake(id)); }
  void Forget(uint64_t id);
  // Sends a request that has no reply.
  void SendOneWay(const Request& request, std::vector<int> descriptors = {});

  struct Traffic {
    size_t open = 0;
    size_t unanswered = 0;
    uint32_t room = 0;  // This is the free space in a device's queue, as last reported.
  };
  Traffic traffic() const;

  // alive(), usable() and known_unusable() never block.
  bool alive() const { return !lost_ && link_->alive(); }
  // Returns whether the daemon takes new work: it is alive, and is not stopping.
  bool usable();
  // Returns whether the channel is already known to be unusable. It makes no system call.
  bool known_unusable() const { return unusable_; }
  // Marks the channel unusable, and returns the error for a call that the daemon will not complete.
  DaemonGone MarkUnusable();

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
  Reply CallWithTimeout(Request request);
  bool ReadOne(Time end);
  [[noreturn]] void Fail(const std::exception& cause);

  std::string address_;
  bool remote_ = false;
  std::unique_ptr<Link> link_;
  Reply welcome_;
  std::atomic<bool> lost_ = false;
  std::atomic<bool> unusable_ = false;
  Mutex sending_;

  mutable Mutex mutex_;
  uint64_t last_id_ NPUD_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, OpenCall> open_ NPUD_GUARDED_BY(mutex_);
  Traffic traffic_ NPUD_GUARDED_BY(mutex_);
  bool reading_ NPUD_GUARDED_BY(mutex_) = false;  // While set, one thread receives for all.
  std::condition_variable_any read_ended_;
};

}  // namespace npud::client
