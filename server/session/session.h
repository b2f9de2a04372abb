// Serves one client library's requests (session.proto), from a Unix socket or a gRPC stream.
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

  // Any thread may call the front end's sink until Close() returns. Neither call may block.
  struct Sink {
    std::function<void(Reply)> send;
    std::function<void()> hang_up;  // This is called when the daemon has closed the client.
  };

  // `board` is null for a remote client, which then has no job ring and no shared memory.
  Session(Services& services, std::shared_ptr<const Identity> identity, uint32_t pid,
          const LoadBoard* board, Sink sink);

  // Returns the reply, or nothing if it will come through the sink or the request has none. Throws
  // if the client has broken the protocol. Only one thread at a time may call this.
  std::optional<Reply> Serve(Request& request, std::vector<Descriptor> descriptors = {});
  // The front end calls this for each reply that it writes.
  void Sent(const Reply& reply);
  // Ends the client's jobs and model loads. Any thread may call this.
  void CancelWork();
  // Frees all that the client holds. No call to Serve() may overlap or follow this one.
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

  // Only Serve() and Close() use these members, so they need no lock.
  bool greeted_ = false;
  std::shared_ptr<Client> client_;
  std::optional<JobRing> ring_;
  std::optional<std::stop_callback<std::function<void()>>> on_close_;
  ModelUploads uploads_;
  LoadWaiters load_waiters_;
  SerialQueue blocking_calls_;

  Mutex mutex_;
  std::optional<Sink> sink_ NPUD_GUARDED_BY(mutex_);
  std::weak_ptr<Client> client_to_cancel_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
