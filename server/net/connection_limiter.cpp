#include "server/net/connection_limiter.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <format>

#include "proto/base/text.h"
#include "runtime/client_caps.h"

namespace npud {
namespace {

// Returns the inode of an open socket, or zero for any other descriptor.
uint64_t InodeOf(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

}  // namespace

bool ConnectionLimiter::Admit(const Listener::Accepted& accepted) {
  const Connection next{InodeOf(accepted.socket.get()), accepted.peer.uid, accepted.pid};
  const Lock lock(mutex_);
  // gRPC does not report that it has closed a connection, so closed ones are found by their inodes.
  if (!HasRoom(next))
    std::erase_if(open_, [](auto& each) { return InodeOf(each.first) != each.second.inode; });
  if (HasRoom(next)) {
    open_[accepted.socket.get()] = next;
    return true;
  }
  if (const Time now = Clock::now(); now - warned_ > std::chrono::seconds(10)) {
    warned_ = now;
    spdlog::warn("closing new connections of {}: max-clients allows it no more",
                 accepted.peer.local() ? std::format("process {} of user {}", next.pid, next.uid)
                                       : "the network");
  }
  return false;
}

bool ConnectionLimiter::HasRoom(const Connection& next) const {
  ClientCount count;
  for (const auto& [descriptor, connection] : open_)
    count.Add(connection.uid == next.uid, next.pid != 0 && connection.pid == next.pid);
  return count.CheckRoom(limits_, "its user", /*slack=*/2).has_value();
}

}  // namespace npud
