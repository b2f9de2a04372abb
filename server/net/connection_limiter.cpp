#include "server/net/connection_limiter.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <format>

#include "proto/base/text.h"

namespace npud {
namespace {

// Zero unless it is an open socket.
uint64_t InodeOf(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

}  // namespace

bool ConnectionLimiter::Admit(const Listener::Accepted& accepted) {
  const Connection next{InodeOf(accepted.socket.get()), accepted.peer.uid, accepted.pid};
  const Lock lock(mutex_);
  // gRPC does not say when it closes one.
  if (!HasRoom(next))
    std::erase_if(open_, [](auto& each) { return InodeOf(each.first) != each.second.inode; });
  if (HasRoom(next)) {
    open_[accepted.socket.get()] = next;
    return true;
  }
  if (const Time now = Clock::now(); now - warned_ > std::chrono::seconds(10)) {
    warned_ = now;
    spdlog::warn(
        "closing new connections of {}: max-clients allows it no more",
        accepted.peer.local() ? std::format("process {} of user {}", next.pid, next.uid) : "the network");
  }
  return false;
}

bool ConnectionLimiter::HasRoom(const Connection& next) const {
  uint64_t of_user = 0;
  uint64_t of_process = 0;
  for (const auto& [descriptor, connection] : open_) {
    of_user += connection.uid == next.uid ? 1 : 0;
    of_process += next.pid != 0 && connection.pid == next.pid ? 1 : 0;
  }
  return open_.size() / 2 < limits_.clients && of_user / 2 < ShareOf(limits_.clients) &&
         of_process / 2 < limits_.clients_of_a_process();
}

}  // namespace npud
