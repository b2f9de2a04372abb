// Calls on the daemon's Unix socket.
#pragma once

#include <condition_variable>
#include <map>

#include "npud/v1/local.pb.h"
#include "proto/core/error.h"
#include "proto/core/mutex.h"
#include "proto/frame.h"

namespace npud::client {

struct Reply {
  v1::local::Response response;
  std::vector<Descriptor> descriptors;

  // Throws if it did not arrive.
  Descriptor& descriptor(size_t index);
};

// Thread-safe: one thread's slow call holds up no other's.
class Channel {
 public:
  // Connects to NPUD_ADDRESS, or else to the usual places, trying for `patience`. Throws
  // kUnavailable with all that it tried.
  explicit Channel(Duration patience);
  ~Channel();

  // The first call.
  Reply Greet(bool observer);
  // Blocks for the reply. Throws the daemon's error, or kUnavailable if the daemon has gone.
  Reply Call(v1::local::Request request, std::vector<int> descriptors = {});

  v1::local::Status GetStatus();

  // Asks the kernel, without blocking.
  bool alive() const;
  Error Lost() const;
  const std::string& address() const { return address_; }

  // For a child right after fork(), so that the daemon still sees the parent go.
  static void CloseInChild();

 private:
  Reply Await(uint64_t id, bool for_ever);

  std::string address_;
  Descriptor socket_;
  std::atomic<uint64_t> last_id_ = 0;
  Mutex sending_;

  Mutex mutex_;
  bool reading_ NPUD_GUARDED_BY(mutex_) = false;  // a thread has reader_, and reads for all
  std::map<uint64_t, Reply> replies_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any read_ended_;
  FrameReader reader_;
};

}  // namespace npud::client
