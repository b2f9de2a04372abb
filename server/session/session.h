// One client library's requests, as session.proto has them, on a Unix socket or a gRPC stream.
#pragma once

#include "server/local/job_ring.h"
#include "server/session/load_waiters.h"
#include "server/session/model_uploads.h"
#include "server/session/serial_queue.h"

namespace npud {

class Session : public std::enable_shared_from_this<Session> {
 public:
  using Request = v1::session::Request;

  using Reply = SessionReply;

  // The door's side. Both may be called on any thread until Close() returns, and must not block.
  struct Sink {
    std::function<void(Reply)> send;
    std::function<void()> hang_up;  // the daemon has closed the client
  };

  // Only a client on this machine gets a `board`, and only it reaches shared memory.
  Session(Services& services, std::shared_ptr<const Identity> identity, uint32_t pid,
          const LoadBoard* board, Sink sink);

  // Returns the reply, unless that follows on the line or there is none. Throws if the client has
  // broken the protocol. One call at a time.
  std::optional<Reply> Serve(Request& request, std::vector<Descriptor> descriptors = {});
  // The door has written a reply.
  void Sent(const Reply& reply);
  // Ends the client's jobs and loads. Thread-safe.
  void Abandon();
  // Frees all that the client holds. No Serve() may run beside it, or follow.
  void Close(std::string_view reason);

 private:
  std::optional<Reply> Dispatch(Request& request, std::vector<Descriptor>& descriptors);
  Client& client() const;
  Reply Greet(const v1::session::Hello& hello);
  std::optional<Reply> Forward(uint64_t id, v1::session::Forward& forward);
  std::nullopt_t ReplyLater(uint64_t id, BlockingCall call);
  void Send(uint64_t id, Reply reply);

  Services& services_;
  const std::shared_ptr<const Identity> identity_;
  const uint32_t pid_;
  const LoadBoard* const board_;
  std::atomic<size_t> unanswered_ = 0;

  // Of Serve() and Close():
  bool greeted_ = false;
  std::shared_ptr<Client> client_;
  std::optional<JobRing> ring_;
  std::optional<std::stop_callback<std::function<void()>>> on_close_;
  ModelUploads uploads_;
  LoadWaiters load_waiters_;
  SerialQueue blocking_calls_;

  Mutex mutex_;
  std::optional<Sink> sink_ NPUD_GUARDED_BY(mutex_);
  std::weak_ptr<Client> to_abandon_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
