#include "client/core/transport/channel.h"

#include <cerrno>

#include "proto/address.h"
#include "proto/base/guards.h"
#include "proto/ring.h"

namespace npud::client {
namespace {

constexpr std::chrono::seconds kCallTimeout(5);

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
  if (index >= descriptors.size())
    throw Error(Code::kLimit, "this process has too many open files; raise `ulimit -n`");
  return descriptors[index];
}

Channel::Channel(bool observer) {
  std::string tried;
  for (const std::string& address : Candidates()) {
    try {
      Open(address, observer);
      return;
    } catch (const Error& error) {
      if (error.code() != Code::kUnavailable) throw;
      // The next address is not tried, because its daemon has none of this process's shared blocks.
      if (unusable_ && !lost_) throw DaemonIsStopping(Code::kUnavailable, error.what());
      tried += Format("{}{} ({})", tried.empty() ? "" : " or ", Printable(address), error.what());
    }
  }
  throw Error(Code::kUnavailable, "no daemon answers at {}; start npud, or set NPUD_ADDRESS",
              tried);
}

v1::session::Status Channel::GetStatus() {
  Request request;
  request.mutable_get_status();
  return CallWithTimeout(std::move(request)).response.status();
}

uint64_t Channel::Post(Request& request, std::vector<int> descriptors) {
  {
    const Lock lock(mutex_);
    request.set_id(++last_id_);
    open_[last_id_];
    ++traffic_.unanswered;
  }
  SendOneWay(request, std::move(descriptors));
  return request.id();
}

bool Channel::Await(uint64_t id, Time end, bool admission) {
  for (bool more = true;; more = ReadOne(end) || Clock::now() < end) {
    const Lock lock(mutex_);
    const auto arrived = [&]() NPUD_REQUIRES(mutex_) {
      const auto call = open_.find(id);
      return call == open_.end() || call->second.reply || (admission && call->second.admitted);
    };
    const auto may_go_on = [&]() NPUD_REQUIRES(mutex_) { return arrived() || !reading_; };
    if (!read_ended_.wait_until(mutex_, end, may_go_on) || arrived() || !more) return arrived();
    if (lost_) throw MarkUnusable();
    reading_ = true;
  }
}

bool Channel::AwaitAdmission(uint64_t id) {
  Await(id, kNever, /*admission=*/true);
  const Lock lock(mutex_);
  return open_.at(id).admitted;
}

Result<Reply> Channel::TryTake(uint64_t id) {
  Await(id, kNever);
  const Lock lock(mutex_);
  Reply reply = std::move(open_.extract(id).mapped().reply.value());
  const auto code = static_cast<Code>(reply.response.error());
  // The daemon cancels calls only when it drops their client.
  if (code == Code::kCancelled) throw MarkUnusable();
  if (code == Code::kUnavailable) throw DaemonGone(code, reply.response.message());
  if (code != Code::kOk) return std::unexpected(Error(code, reply.response.message()));
  return reply;
}

void Channel::Forget(uint64_t id) {
  const Lock lock(mutex_);
  const auto call = open_.find(id);
  if (call == open_.end()) return;
  call->second.forgotten = true;
  if (call->second.reply) open_.erase(call);
}

void Channel::SendOneWay(const Request& request, std::vector<int> descriptors) try {
  std::string bytes = request.SerializeAsString();
  const Lock lock(sending_);
  link_->Send(std::move(bytes), std::move(descriptors));
} catch (const Error& error) {
  Fail(error);
}

Channel::Traffic Channel::traffic() const {
  const Lock lock(mutex_);
  return {open_.size(), traffic_.unanswered, traffic_.room};
}

bool Channel::usable() {
  if (!alive()) unusable_ = true;
  return !unusable_;
}

DaemonGone Channel::MarkUnusable() {
  unusable_ = true;
  DaemonGone gone(Code::kUnavailable, "the daemon at {} has gone", Printable(address_));
  return gone;
}

void Channel::Open(const std::string& address, bool observer) {
  const std::optional<std::string> path = SocketPath(address);
  address_ = address;
  remote_ = !path;
  lost_ = unusable_ = false;
  if (remote_) SplitAddress(address);
  link_ = path ? OpenUnixLink(*path) : Remote().open(address);

  constexpr size_t kMaxNameBytes = 256;
  const char* name = std::getenv("NPUD_CLIENT_NAME");
  Request request;
  request.mutable_hello()->set_version(ring::kProtocolVersion);
  request.mutable_hello()->set_observer(observer);
  request.mutable_hello()->set_name(
      std::string(name != nullptr ? name : program_invocation_short_name).substr(0, kMaxNameBytes));
  welcome_ = CallWithTimeout(std::move(request));
  ring::CheckVersions(ring::kProtocolVersion, welcome_.response.welcome().version());
  const Lock lock(mutex_);
  traffic_ = {0, 0, welcome_.response.welcome().devices(0).load().room()};
}

// Makes a call that fails if the daemon is stuck. Other calls have no timeout, because a load or a
// wait may rightly take any time.
Reply Channel::CallWithTimeout(Request request) {
  const uint64_t id = Post(request);
  if (Await(id, Clock::now() + kCallTimeout)) return Take(id);
  Forget(id);
  throw Error(Code::kUnavailable, "the daemon at {} has not answered for {} s", Printable(address_),
              kCallTimeout.count());
}

// Returns whether a message came by `end`. The caller must have set `reading_`, which this clears.
bool Channel::ReadOne(Time end) {
  const Cleanup end_turn([this] {
    const Lock lock(mutex_);
    reading_ = false;
    read_ended_.notify_all();
  });
  Reply reply;
  try {
    std::optional<Frame> frame = link_->Receive(end);
    if (!frame) return false;
    if (!reply.response.ParseFromString(frame->bytes))
      throw Error(Code::kUnavailable, "its reply is malformed");
    reply.descriptors = std::move(frame->descriptors);
  } catch (const std::exception& exception) {
    Fail(exception);
  }

  const v1::session::Response& response = reply.response;
  if (static_cast<Code>(response.error()) == Code::kUnavailable) unusable_ = true;
  const Lock lock(mutex_);
  if (response.has_finished()) traffic_.room = response.finished().room();
  if (response.has_admitted()) traffic_.room = response.admitted().room();
  const auto call = open_.find(response.id());
  if (call == open_.end()) return true;
  call->second.admitted = response.has_admitted() || response.has_finished();
  if (response.has_admitted()) return true;
  --traffic_.unanswered;
  call->second.reply = std::move(reply);
  if (call->second.forgotten) open_.erase(call);
  return true;
}

void Channel::Fail(const std::exception& cause) {
  lost_ = unusable_ = true;
  link_->Shutdown();  // This makes every other call end too.
  if (CodeOf(cause) == Code::kUnavailable && welcome_.response.has_welcome()) throw MarkUnusable();
  throw AsError(cause);
}

}  // namespace npud::client
