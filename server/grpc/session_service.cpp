// Implements the gRPC stream that carries the session of a client library on another machine.

#include "npud/v1/session.grpc.pb.h"
#include "server/grpc/rpc.h"
#include "server/session/session.h"

namespace npud {
namespace {

using v1::session::Forward;
using v1::session::Request;
using v1::session::Response;
using Reply = SessionReply;
using Stream = grpc::ServerReaderWriter<Response, Request>;

// Connects a Session to a gRPC stream. The call's thread reads requests. It also writes replies,
// but only when the caller is sure to be reading, because blocking on a caller that is busy sending
// would deadlock both. A second thread writes all other replies.
class SessionStream {
 public:
  SessionStream(const Rpc& rpc, Stream& stream)
      : context_(rpc.context),
        stream_(stream),
        session_(std::make_shared<Session>(
            rpc.services, rpc.caller.identity(), 0, nullptr,
            Session::Sink{[this](Reply reply) { Queue(std::move(reply)); },
                          [this] { context_.TryCancel(); }})),
        writer_([this](const std::stop_token& stop) { KeepWriting(stop); }) {}

  ~SessionStream() {
    session_->Close("its stream ended");
    const Lock lock(mutex_);
    outgoing_.clear();
    if (flushing_) context_.TryCancel();  // The writer thread may be blocked on the caller.
  }

  void KeepReading() {
    for (Request request; stream_.Read(&request);) {
      const bool listens =
          !request.has_upload() && request.forward().caller() != Forward::CARRIES_ON;
      will_flush = listens ? this : nullptr;
      if (std::optional<Reply> reply = session_->Serve(request)) Queue(std::move(*reply));
      will_flush = nullptr;
      if (listens) Flush();
    }
  }

 private:
  // This points to the stream whose replies the current thread is about to write itself, if any.
  static inline thread_local const SessionStream* will_flush = nullptr;

  void Queue(Reply reply) {
    {
      const Lock lock(mutex_);
      outgoing_.push_back(std::move(reply));
    }
    if (will_flush != this) queued_.notify_one();
  }

  void KeepWriting(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (AwaitReplies(stop)) {
        Flush();
      } else if (context_.IsCancelled()) {
        session_->CancelWork();  // The reading thread may be inside a job that never ends.
      }
    }
  }

  bool AwaitReplies(const std::stop_token& stop) {
    const Lock lock(mutex_);
    return queued_.wait_for(mutex_, stop, std::chrono::milliseconds(500),
                            [this]()
                                NPUD_REQUIRES(mutex_) { return !outgoing_.empty() && !flushing_; });
  }

  // Writes all that is queued, unless the other thread is doing so.
  void Flush() {
    for (bool mine = false;; mine = true) {
      Reply reply;
      {
        const Lock lock(mutex_);
        if (flushing_ && !mine) return;
        flushing_ = !outgoing_.empty();
        if (!flushing_) return;
        reply = std::move(outgoing_.front());
        outgoing_.pop_front();
      }
      session_->Sent(reply);
      reply.held = {};
      stream_.Write(reply.response);
    }
  }

  grpc::ServerContext& context_;
  Stream& stream_;

  Mutex mutex_;
  std::deque<Reply> outgoing_ NPUD_GUARDED_BY(mutex_);
  bool flushing_ NPUD_GUARDED_BY(mutex_) = false;
  std::condition_variable_any queued_;

  const std::shared_ptr<Session> session_;
  std::jthread writer_;
};

class SessionService final : public RpcService<v1::session::Session::Service> {
 public:
  using RpcService::RpcService;

  NPUD_STREAMING_RPC(Converse, Stream) { SessionStream(rpc, stream).KeepReading(); }
};

}  // namespace

std::unique_ptr<grpc::Service> NewSessionService(RpcHandler& handler) {
  return std::make_unique<SessionService>(handler);
}

}  // namespace npud
