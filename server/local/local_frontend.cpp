#include "server/local/local_frontend.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/strand.hpp>

#include "proto/frame.h"
#include "server/session/session.h"

namespace npud {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Reply = Session::Reply;
using Socket = asio::posix::stream_descriptor;
using Strand = asio::strand<asio::io_context::executor_type>;

constexpr size_t kMaxRequestBytes = 64U << 10U;

// Carries one session's frames on a Unix socket. All its work runs on the connection's strand.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& io, Descriptor socket)
      : strand_(asio::make_strand(io)), socket_(strand_, socket.get()) {
    socket.release();
    socket_.non_blocking(true);
  }

  ~Connection() { Close("the daemon is stopping"); }

  Session::Sink sink() {
    return {[weak = weak_from_this(), strand = strand_](Reply reply) {
              asio::post(strand, [weak, reply = std::move(reply)]() mutable {
                if (const auto self = weak.lock()) self->Send(std::move(reply));
              });
            },
            [weak = weak_from_this(), strand = strand_] {
              asio::post(strand, [weak] {
                if (const auto self = weak.lock()) self->Close("the daemon closed it");
              });
            }};
  }

  void Start(std::shared_ptr<Session> session) {
    session_ = std::move(session);
    asio::post(strand_, [self = shared_from_this()] { self->Read(); });
  }

 private:
  struct Outgoing {
    FrameWriter frame;
    Reply reply;
  };

  void Read() try {
    if (!socket_.is_open()) return;
    if (std::optional<Frame> frame = reader_.Read(socket_.native_handle())) {
      Session::Request request;
      if (!request.ParseFromString(frame->bytes))
        throw Error(Code::kInvalidArgument, "it sent a malformed request");
      if (auto reply = session_->Serve(request, std::move(frame->descriptors)))
        Send(std::move(*reply));
    }
    socket_.async_wait(Socket::wait_read,
                       [self = shared_from_this()](error_code) { self->Read(); });
  } catch (const std::exception& exception) {
    Close(exception.what());
  }

  void Send(Reply reply) {
    if (!socket_.is_open()) return;
    FrameWriter frame(reply.response.SerializeAsString(), reply.descriptors);
    outgoing_.push_back({std::move(frame), std::move(reply)});
    if (outgoing_.size() == 1) Write();
  }

  void Write() try {
    for (; !outgoing_.empty(); outgoing_.pop_front()) {
      if (!outgoing_.front().frame.Write(socket_.native_handle())) {
        socket_.async_wait(Socket::wait_write,
                           [self = shared_from_this()](error_code) { self->Write(); });
        return;
      }
      session_->Sent(outgoing_.front().reply);
    }
  } catch (const std::exception& exception) {
    Close(exception.what());
  }

  void Close(std::string_view reason) {
    error_code ignored;
    std::ignore = socket_.close(ignored);
    outgoing_.clear();
    if (session_) session_->Close(reason);
  }

  const Strand strand_;
  Socket socket_;
  FrameReader reader_{kMaxRequestBytes};
  std::deque<Outgoing> outgoing_;
  std::shared_ptr<Session> session_;
};

}  // namespace

void LocalFrontend::Adopt(asio::io_context& io, Descriptor socket, const Peer& peer, uint32_t pid) {
  const auto connection = std::make_shared<Connection>(io, std::move(socket));
  connection->Start(std::make_shared<Session>(services_, services_.access.Identify(peer), pid,
                                              &board_, connection->sink()));
}

}  // namespace npud
