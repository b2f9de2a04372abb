#include "runtime/worker/mailbox.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "proto/base/error.h"

namespace npud::worker {
namespace {

constexpr size_t kDescriptorsInPacket = 64;
constexpr Duration kTinyJob = std::chrono::microseconds(10);

// Holds the parts of one sendmsg() or recvmsg() call.
struct Packet {
  explicit Packet(size_t control_bytes) {
    header.msg_iov = &vector;
    header.msg_iovlen = 1;
    header.msg_control = control_bytes > 0 ? control.data() : nullptr;
    header.msg_controllen = control_bytes;
  }
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  // Returns the control data, if they are of this type.
  std::span<const unsigned char> Control(int type) const {
    const cmsghdr* first = CMSG_FIRSTHDR(&header);
    if (first == nullptr || first->cmsg_type != type) return {};
    return {CMSG_DATA(first), first->cmsg_len - CMSG_LEN(0)};
  }

  pid_t payload = 0;
  iovec vector{&payload, sizeof payload};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kDescriptorsInPacket * sizeof(int))> control{};
  msghdr header{};
};

void PassCredentials(const Descriptor& socket, int on) {
  setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

}  // namespace

Mailbox::Ends Mailbox::Create() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    throw SystemError("connect to a worker");
  Ends ends{Descriptor(sockets[0]), Descriptor(sockets[1])};
  PassCredentials(ends.daemon_socket, 1);
  ends.memory = CreateMemoryFile("npud-mailbox", sizeof(Shared));
  Seal(ends.memory);
  return ends;
}

Mailbox::Mailbox(Side side, Descriptor socket, const Descriptor& memory)
    : side_(side),
      socket_(std::move(socket)),
      memory_(memory.get(), sizeof(Shared), PROT_READ | PROT_WRITE),
      expected_(side == kWorker ? 1 : 0) {}

void Mailbox::Greet() const {
  const pid_t thread = gettid();
  send(socket_.get(), &thread, sizeof thread, MSG_NOSIGNAL);
}

std::optional<Mailbox::Greeting> Mailbox::AwaitGreeting(Time end) const {
  // There is room only for the credentials, so the kernel drops any descriptors.
  Packet packet(CMSG_SPACE(sizeof(ucred)));
  if (!AwaitReadable(end) || recvmsg(socket_.get(), &packet.header, MSG_DONTWAIT) <= 0) return {};
  ucred credentials{};
  if (packet.Control(SCM_CREDENTIALS).size() != sizeof credentials) return {};
  std::memcpy(&credentials, packet.Control(SCM_CREDENTIALS).data(), sizeof credentials);
  PassCredentials(socket_, 0);
  return Greeting{credentials.pid, packet.payload};
}

bool Mailbox::Send(Sizes sizes, std::span<const int> descriptors) {
  constexpr int kFlags = MSG_DONTWAIT | MSG_NOSIGNAL;
  ++expected_;
  while (!descriptors.empty()) {
    const std::span part = descriptors.first(std::min(descriptors.size(), kDescriptorsInPacket));
    Packet packet(CMSG_SPACE(part.size_bytes()));
    auto& control = *reinterpret_cast<cmsghdr*>(packet.control.data());
    control.cmsg_len = CMSG_LEN(part.size_bytes());
    control.cmsg_level = SOL_SOCKET;
    control.cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(&control), part.data(), part.size_bytes());
    if (sendmsg(socket_.get(), &packet.header, kFlags) < 0) return false;
    descriptors = descriptors.subspan(part.size());
  }
  own().message.store(sizes.message, std::memory_order_relaxed);
  own().total.store(sizes.total, std::memory_order_relaxed);
  own().core.store(sched_getcpu(), std::memory_order_relaxed);
  ++own().sent;
  if (other().sleeping && other().sleeping.exchange(false)) send(socket_.get(), "", 1, kFlags);
  return true;
}

Mailbox::Arrival Mailbox::Await(Time end, Duration spin) {
  const auto arrived = [this] { return other().sent == expected_; };
  if (spin > Duration::zero()) {
    // To yield to a client that only polls would cost two switches, which is more than a tiny job.
    if (side_ == kDaemon && other().core != sched_getcpu()) SpinUntil(kTinyJob, arrived);
    PollUntil(spin, arrived);
  }
  while (!arrived()) {
    own().sleeping = true;
    const bool in_time = arrived() || end == kNever || AwaitReadable(end);
    const bool open = arrived() || !in_time || ReceivePacket();
    own().sleeping = false;
    if (arrived()) break;
    if (!open) return Arrival::kClosed;
    if (end != kNever && Clock::now() >= end) return Arrival::kTimeout;
  }
  if (side_ == kWorker) shared().taken.store(expected_, std::memory_order_relaxed);
  return Arrival::kMessage;
}

std::vector<Descriptor> Mailbox::TakeDescriptors(size_t count) {
  while (descriptors_.size() < count) {
    if (!ReceivePacket()) throw Error(Code::kLimit, "a worker has run out of descriptors");
  }
  return std::exchange(descriptors_, {});
}

bool Mailbox::AwaitReadable(Time end) const {
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    pollfd state{socket_.get(), POLLIN, 0};
    const int ready = poll(&state, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX)));
    if (ready >= 0 || errno != EINTR) return ready == 1;
  }
}

// Blocks for one packet. Returns false if the other side has gone, or if descriptors were lost.
bool Mailbox::ReceivePacket() {
  Packet packet(side_ == kWorker ? sizeof packet.control : 0);
  if (TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC)) <= 0)
    return false;
  const std::span<const unsigned char> rights = packet.Control(SCM_RIGHTS);
  for (size_t at = 0; at < rights.size(); at += sizeof(int)) {
    int descriptor = -1;
    std::memcpy(&descriptor, &rights[at], sizeof descriptor);
    descriptors_.emplace_back(descriptor);
  }
  return (packet.header.msg_flags & MSG_CTRUNC) == 0;
}

}  // namespace npud::worker
