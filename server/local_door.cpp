#include "server/local_door.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include "proto/frame.h"
#include "server/handlers.h"
#include "server/job_ring.h"

namespace npud {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using v1::local::Request;
using v1::local::Response;
using Strand = asio::strand<asio::io_context::executor_type>;

constexpr size_t kMaxRequestBytes = 64U << 10U;
constexpr size_t kMaxUnanswered = 1024;
constexpr size_t kSlowThreads = 16;  // a client uses one at a time

struct Reply {
  Response response;
  std::vector<int> descriptors;
  std::shared_ptr<const void> owner;  // keeps them open until they are sent
};

Reply Failure(const std::exception& exception) {
  const Error error = AsError(exception);
  Reply reply;
  reply.response.set_error(static_cast<uint32_t>(error.code()));
  reply.response.set_message(Printable(error.what()));
  return reply;
}

Reply Share(Client& client, const std::shared_ptr<Block>& block) {
  Reply reply{{}, {block->descriptor()}, block};
  v1::local::Block& message = *reply.response.mutable_block();
  message.set_handle(Raw(client.Hold(block)));
  message.set_address(block->address());
  message.set_size(block->bytes().size());
  return reply;
}

v1::LoadModelResponse LoadFrom(Client& client, const v1::Tensor& place, const Frame& frame) {
  if (place.block() != 0) {
    const auto block = client.Find<Block>(Handle{place.block()});
    return LoadModel(client, block->Slice(place.offset(), place.size()));
  }
  // Any other kind of file could stall a read, or shrink under it.
  const int file = frame.descriptors.empty() ? -1 : frame.descriptors[0].get();
  const int seals = fcntl(file, F_GET_SEALS);
  struct stat facts {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file, &facts) != 0) {
    throw Error(Code::kInvalidArgument, "the model did not arrive in a sealed memory file");
  }
  const auto size = static_cast<size_t>(facts.st_size);
  const Mapping mapping = size == 0 ? Mapping() : Mapping(file, size, PROT_READ);
  return LoadModel(client, mapping.bytes());
}

}  // namespace

struct LocalDoor::Shared {
  Shared(Runtime& runtime, asio::io_context& io) : runtime(runtime), io(io) {}

  // Whether other threads may still post to `io`.
  struct WayBack {
    Mutex mutex;
    bool open NPUD_GUARDED_BY(mutex) = true;
  };

  Runtime& runtime;
  asio::io_context& io;
  const std::shared_ptr<WayBack> way_back = std::make_shared<WayBack>();
  LoadBoard board{runtime.scheduler()};
  asio::thread_pool slow_threads{kSlowThreads};
};

// Everything here runs on the connection's strand, except the slow calls.
class LocalDoor::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& door, Descriptor socket, std::shared_ptr<const Identity> identity,
             uint32_t pid)
      : door_(door),
        identity_(std::move(identity)),
        pid_(pid),
        strand_(asio::make_strand(door.io)),
        socket_(strand_, socket.get()) {
    socket.release();
    socket_.non_blocking(true);
  }

  void Read() {
    try {
      if (!socket_.is_open()) return;
      if (std::optional<Frame> frame = reader_.Read(socket_.native_handle())) {
        Receive(std::move(*frame));
      }
      socket_.async_wait(Socket::wait_read,
                         [self = shared_from_this()](error_code) { self->Read(); });
    } catch (const std::exception& exception) {
      Close(exception.what());
    }
  }

  const Strand& strand() const { return strand_; }

 private:
  using Socket = asio::posix::stream_descriptor;

  using SlowCall = std::function<void(Client&, Response&)>;

  struct Outgoing {
    FrameWriter frame;
    std::shared_ptr<const void> owner;
  };

  struct LoadWait {
    asio::steady_timer timer;
    Scheduler::Registration watching;
  };

  void Receive(Frame frame) {
    Request request;
    if (!request.ParseFromString(frame.bytes) || ++unanswered_ > kMaxUnanswered) {
      throw Error(Code::kInvalidArgument, "it sent a malformed request, or too many at once");
    }
    std::optional<Reply> reply;
    try {
      reply = Serve(request, frame);
    } catch (const std::exception& exception) {
      reply = Failure(exception);
    }
    if (reply) Send(request.id(), std::move(*reply));
  }

  // Nothing if the reply will follow later.
  std::optional<Reply> Serve(const Request& request, Frame& frame) {
    if (request.has_hello() == greeted_) {
      throw Error(Code::kInvalidArgument, "a connection starts with one Hello");
    }
    Pool& pool = door_.runtime.pool();
    Reply reply;
    switch (request.call_case()) {
      case Request::kHello:
        return Greet(request.hello());
      case Request::kAllocate: {
        const v1::local::Allocate& wish = request.allocate();
        return Share(
            client(),
            pool.Allocate({wish.size(), wish.alignment(), wish.low(), wish.from()}, identity_));
      }
      case Request::kMap:
        return Share(client(),
                     pool.Find(request.map().address(), request.map().size(), *identity_));
      case Request::kLoadModel:
        return Slowly(request.id(), [place = request.load_model().bytes(),
                                     sent = std::make_shared<Frame>(std::move(frame))](
                                        Client& client, Response& response) {
          *response.mutable_model() = LoadFrom(client, place, std::exchange(*sent, {}));
        });
      case Request::kListOperators:
        return Slowly(request.id(),
                      [wish = request.list_operators()](Client& client, Response& response) {
                        *response.mutable_operators() = ListOperators(client, wish);
                      });
      case Request::kProfile:
        *reply.response.mutable_profile() = Profile(client(), request.profile());
        return reply;
      case Request::kDump:
        *reply.response.mutable_dump() = Dump(client(), request.dump());
        return reply;
      case Request::kForward:
        Forward(request.id(), request.forward());
        return {};
      case Request::kCreateTask:
        *reply.response.mutable_task() = CreateTask(client(), request.create_task());
        return reply;
      case Request::kRelease:
        client().Release(Handle{request.release().handle()});
        return reply;
      case Request::kWaitForLoad:
        WaitForLoad(request.id(), request.wait_for_load());
        return {};
      case Request::kGetStatus:
        *reply.response.mutable_status() = GetStatus(door_.runtime, *identity_);
        return reply;
      case Request::CALL_NOT_SET:
        break;
    }
    throw Error(Code::kUnsupported, "the daemon does not know this request; upgrade the daemon");
  }

  Client& client() const {
    if (!client_) throw Error(Code::kInvalidArgument, "an observer may only ask for the status");
    return *client_;
  }

  Reply Greet(const v1::local::Hello& hello) {
    if (hello.version() != ring::kProtocolVersion) {
      throw Error(Code::kUnavailable, "the client library speaks protocol ", hello.version(),
                  " and the daemon ", ring::kProtocolVersion, "; upgrade the ",
                  hello.version() < ring::kProtocolVersion ? "client library" : "daemon");
    }
    greeted_ = true;
    Reply reply;
    AddDevices(door_.runtime, *reply.response.mutable_welcome()->mutable_devices());
    if (hello.observer()) return reply;

    client_ = door_.runtime.Connect(identity_, hello.name(), pid_);
    on_close_.emplace(client_->closing(), [weak = weak_from_this(), strand = strand_] {
      asio::post(strand, [weak] {
        if (const auto self = weak.lock()) self->Close("the daemon closed it");
      });
    });
    reply.descriptors = ring_.emplace(client_).descriptors();
    reply.descriptors.insert(reply.descriptors.begin(), door_.board.descriptor());
    spdlog::debug("client \"{}\" (pid {}, uid {}) has connected", client_->name(), pid_,
                  identity_->uid);
    return reply;
  }

  std::nullopt_t Slowly(uint64_t id, SlowCall call) {
    client();
    slow_calls_.emplace_back(id, std::move(call));
    if (slow_calls_.size() == 1) NextSlowCall();
    return std::nullopt;
  }

  void NextSlowCall() {
    asio::post(door_.slow_threads,
               [self = shared_from_this(), client = client_, next = slow_calls_.front()] {
                 Reply reply;
                 try {
                   next.second(*client, reply.response);
                 } catch (const std::exception& exception) {
                   reply = Failure(exception);
                 }
                 asio::post(self->strand_, [self, id = next.first, reply = std::move(reply)] {
                   self->slow_calls_.pop_front();
                   self->Send(id, reply);
                   if (!self->slow_calls_.empty() && self->client_) self->NextSlowCall();
                 });
               });
  }

  void Forward(uint64_t id, const v1::ForwardRequest& request) {
    const std::shared_ptr<Job> job = MakeJob(client(), request);
    // A job may outlast the socket's threads, so it must keep nothing of theirs alive.
    job->done = [id, weak = weak_from_this(), way = door_.way_back](Outcome outcome) {
      Reply reply = outcome.error ? Failure(*outcome.error) : Reply{};
      AddTensors(std::move(outcome.results), *reply.response.mutable_forward()->mutable_outputs());
      const Lock lock(way->mutex);
      const auto self = way->open ? weak.lock() : nullptr;
      if (self)
        asio::post(self->strand_, [self, id, reply = std::move(reply)]() mutable {
          self->Send(id, std::move(reply));
        });
    };
    door_.runtime.scheduler().Submit(job);
  }

  void WaitForLoad(uint64_t id, const v1::local::WaitForLoad& wish) {
    Scheduler& scheduler = door_.runtime.scheduler();
    scheduler.CheckDevice(wish.device());
    const auto answer = [weak = weak_from_this(), id](const Reply& reply) {
      const auto self = weak.lock();
      if (self && self->load_waits_.erase(id) != 0) self->Send(id, reply);
    };
    LoadWait& wait =
        load_waits_.try_emplace(id, LoadWait{asio::steady_timer(strand_), {}}).first->second;
    wait.watching = scheduler.Watch(
        [wish, answer, strand = strand_, told = false](size_t device, const Load& load) mutable {
          if (device == wish.device() && load.rate() < wish.below_rate() &&
              !std::exchange(told, true)) {
            asio::post(strand, [answer] { answer({}); });
          }
        });
    if (wish.timeout_ms() < 0) return;
    wait.timer.expires_after(std::chrono::milliseconds(wish.timeout_ms()));
    wait.timer.async_wait([answer, wish](error_code cancelled) {
      if (cancelled) return;
      answer(Failure(Error(Code::kDeadline, "the load did not fall far enough within ",
                           wish.timeout_ms(), " ms")));
    });
  }

  void Send(uint64_t id, Reply reply) {
    if (!socket_.is_open()) return;
    reply.response.set_id(id);
    outgoing_.push_back(
        {FrameWriter(reply.response.SerializeAsString(), std::move(reply.descriptors)),
         std::move(reply.owner)});
    if (outgoing_.size() == 1) Write();
  }

  void Write() {
    try {
      for (; !outgoing_.empty(); outgoing_.pop_front(), --unanswered_) {
        if (outgoing_.front().frame.Write(socket_.native_handle())) continue;
        socket_.async_wait(Socket::wait_write,
                           [self = shared_from_this()](error_code) { self->Write(); });
        return;
      }
    } catch (const std::exception& exception) {
      Close(exception.what());
    }
  }

  void Close(std::string_view reason) {
    error_code ignored;
    socket_.close(ignored);
    outgoing_.clear();
    load_waits_.clear();
    on_close_.reset();
    ring_.reset();
    if (const auto client = std::exchange(client_, nullptr)) {
      client->Close();
      spdlog::debug("client \"{}\" (pid {}) has gone: {}", client->name(), pid_, reason);
    }
  }

  Shared& door_;
  const std::shared_ptr<const Identity> identity_;
  const uint32_t pid_;
  const Strand strand_;
  Socket socket_;
  FrameReader reader_{kMaxRequestBytes};
  std::deque<Outgoing> outgoing_;
  size_t unanswered_ = 0;

  bool greeted_ = false;
  std::shared_ptr<Client> client_;
  std::optional<JobRing> ring_;
  std::optional<std::stop_callback<std::function<void()>>> on_close_;
  std::deque<std::pair<uint64_t, SlowCall>> slow_calls_;  // the first is under way
  std::map<uint64_t, LoadWait> load_waits_;
};

LocalDoor::LocalDoor(Runtime& runtime, asio::io_context& io)
    : shared_(std::make_unique<Shared>(runtime, io)) {}

LocalDoor::~LocalDoor() {
  Shared::WayBack& way = *shared_->way_back;
  const Lock lock(way.mutex);
  way.open = false;
}

void LocalDoor::Adopt(Descriptor socket, std::shared_ptr<const Identity> identity, uint32_t pid) {
  const auto connection =
      std::make_shared<Connection>(*shared_, std::move(socket), std::move(identity), pid);
  asio::post(connection->strand(), [connection] { connection->Read(); });
}

}  // namespace npud
