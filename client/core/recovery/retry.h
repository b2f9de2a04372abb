// Holds the rules for retrying a call or a job after its daemon has gone.
#pragma once

#include "client/core/transport/job_transport.h"

namespace npud::client {

// A call or a job fails once it has lost this many daemons in a row.
inline constexpr int kMaxDaemons = 4;

// Waits for the next daemon, and returns the connection to it. Throws if none comes.
std::shared_ptr<Connection> Reconnect();

// Returns `call(connection)`. If the daemon goes meanwhile, the call is repeated on the next one,
// so it must be safe to repeat.
template <typename Call>
auto WithReconnect(std::shared_ptr<Connection> connection, const Call& call) {
  for (int daemons = 1;; ++daemons) {
    try {
      return call(connection);
    } catch (const DaemonGone&) {
      if (daemons == kMaxDaemons) throw;
    }
    connection = Reconnect();
  }
}

// Remembers what has happened to one job, and decides whether it is safe to send it again.
class RetryState {
 public:
  // Records that a daemon went during `attempt`, which is null if the job had not been sent. Throws
  // kUnavailable, with the reason, unless the job may go to the next daemon.
  void RecordLoss(JobAttempt* attempt, const Submission& submission);

 private:
  int lost_daemons_ = 0;
  bool may_have_started_ = false;
};

}  // namespace npud::client
