#include "client/core/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "proto/address.h"
#include "proto/ring.h"

namespace npud::client {
namespace {

constexpr size_t kMaxReplyBytes = INT32_MAX;
constexpr std::chrono::seconds kGreetingTimeout(5);

std::atomic<int> latest_socket = -1;

std::vector<std::string> Candidates() {
  const char* chosen = std::getenv("NPUD_ADDRESS");
  if (chosen != nullptr && *chosen != '\0') return {chosen};
  std::vector<std::string> addresses;
  if (const auto own = UserAddress()) addresses.push_back(*own);
  addresses.emplace_back(kServiceAddress);
  return addresses;
}

}  // namespace

Descriptor& Reply::descriptor(size_t index) {
  if (index >= descriptors.size()) {
    throw Error(Code::kLimit, "this process has too many open files; raise `ulimit -n`");
  }
  return descriptors[index];
}

Channel::Channel(Duration patience) : reader_(kMaxReplyBytes) {
  for (const Time end = Clock::now() + patience;;) {
    std::string tried;
    for (const std::string& address : Candidates()) {
      const std::optional<std::string> path = SocketPath(address);
      if (!path) {
        throw Error(Code::kUnavailable, "NPUD_ADDRESS is \"", Printable(address),
                    "\", but this library connects only to unix:PATH");
      }
      socket_ = ConnectTo(*path, kGreetingTimeout);
      if (socket_) {
        address_ = address;
        latest_socket = socket_.get();
        return;
      }
      const std::string cause = std::generic_category().message(errno);
      tried += Text(tried.empty() ? "" : " or ", Printable(address), " (", cause, ")");
    }
    if (Clock::now() >= end) {
      throw Error(Code::kUnavailable, "no daemon answers at ", tried,
                  "; start npud, or set NPUD_ADDRESS");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Channel::~Channel() {
  int mine = socket_.get();
  latest_socket.compare_exchange_strong(mine, -1);
}

void Channel::CloseInChild() { const Descriptor inherited(latest_socket.exchange(-1)); }

Reply Channel::Greet(bool observer) {
  constexpr size_t kMaxNameBytes = 256;
  const char* name = std::getenv("NPUD_CLIENT_NAME");
  v1::local::Request request;
  request.mutable_hello()->set_version(ring::kProtocolVersion);
  request.mutable_hello()->set_observer(observer);
  request.mutable_hello()->set_name(
      std::string(name != nullptr ? name : program_invocation_short_name).substr(0, kMaxNameBytes));
  return Call(std::move(request));
}

Reply Channel::Call(v1::local::Request request, std::vector<int> descriptors) {
  request.set_id(++last_id_);
  FrameWriter frame(request.SerializeAsString(), std::move(descriptors));
  try {
    const Lock lock(sending_);
    while (!frame.Write(socket_.get())) continue;
  } catch (const Error&) {
    throw Lost();
  }
  // Loading and waiting take as long as they take. These two must also say that it is stuck.
  Reply reply = Await(request.id(), !request.has_hello() && !request.has_get_status());
  if (reply.response.error() != 0) {
    throw Error(static_cast<Code>(reply.response.error()), reply.response.message());
  }
  return reply;
}

v1::local::Status Channel::GetStatus() {
  v1::local::Request request;
  request.mutable_get_status();
  return Call(std::move(request)).response.status();
}

Reply Channel::Await(uint64_t id, bool for_ever) {
  for (;;) {
    {
      const Lock lock(mutex_);
      while (reading_ && !replies_.contains(id)) read_ended_.wait(mutex_);
      if (auto mine = replies_.extract(id)) return std::move(mine.mapped());
      reading_ = true;
    }
    std::optional<Frame> frame;
    Reply reply;
    bool lost = false;
    try {
      frame = reader_.Read(socket_.get());
      lost = frame && !reply.response.ParseFromString(frame->bytes);
    } catch (const std::exception&) {
      lost = true;
    }

    const Lock lock(mutex_);
    reading_ = false;
    read_ended_.notify_all();
    if (lost) {
      shutdown(socket_.get(), SHUT_RDWR);  // so that every other call ends too
      throw Lost();
    }
    if (frame) {
      reply.descriptors = std::move(frame->descriptors);
      const uint64_t answered = reply.response.id();
      replies_.emplace(answered, std::move(reply));
    } else if (!for_ever) {
      throw Error(Code::kUnavailable, "the daemon at ", Printable(address_),
                  " has not answered for ", kGreetingTimeout.count(), " s");
    }
  }
}

bool Channel::alive() const {
  pollfd state{socket_.get(), POLLRDHUP, 0};
  return poll(&state, 1, 0) <= 0;
}

Error Channel::Lost() const {
  return Error(Code::kUnavailable, "the daemon at ", Printable(address_),
               " has gone; once it is back, create the models and tasks again");
}

}  // namespace npud::client
