#include "tests/support/relay.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <deque>
#include <format>

#include "proto/address.h"
#include "proto/base/error.h"

namespace npud::testing {
namespace {

sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

Descriptor Listen(std::string& address) {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
  sockaddr_in own = Loopback(0);
  socklen_t size = sizeof own;
  auto* generic = reinterpret_cast<sockaddr*>(&own);
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), 16) != 0)
    throw SystemError("listen");
  getsockname(listener.get(), generic, &size);
  address = std::format("127.0.0.1:{}", ntohs(own.sin_port));
  return listener;
}

}  // namespace

Descriptor ConnectOnLoopback(const std::string& address) {
  constexpr int kOn = 1;
  Descriptor connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
  const sockaddr_in far = Loopback(SplitAddress(address).port);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&far), sizeof far) != 0)
    throw SystemError("connect to " + address);
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  return connection;
}

Relay::Relay(const std::string& target, Duration delay)
    : delay_(delay), listener_(Listen(address_)) {
  acceptor_ = std::jthread([this, far = Loopback(SplitAddress(target).port)] {
    for (int client = 0;
         (client = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      sockets_.emplace_back(client);
      const int server =
          sockets_.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
      if (connect(server, reinterpret_cast<const sockaddr*>(&far), sizeof far) != 0)
        shutdown(client, SHUT_RDWR);
      passers_.emplace_back([=, this](const std::stop_token& stop) {
        Pass(client, server, &bytes_to_target_, stop);
      });
      passers_.emplace_back(
          [=, this](const std::stop_token& stop) { Pass(server, client, nullptr, stop); });
    }
  });
}

Relay::~Relay() { shutdown(listener_.get(), SHUT_RDWR); }

void Relay::Pass(int from, int to, std::atomic<uint64_t>* count,
                 const std::stop_token& stop) const {
  constexpr int kOn = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  std::deque<std::pair<Time, std::string>> under_way;
  std::string buffer(size_t{1} << 16U, '\0');
  for (bool open = true; (open || !under_way.empty()) && !stop.stop_requested();) {
    const Duration wait =
        under_way.empty() ? std::chrono::milliseconds(20) : under_way.front().first - Clock::now();
    const timespec limit{0, std::max<long>(std::chrono::nanoseconds(wait).count(), 0)};
    if (pollfd state{open ? from : -1, POLLIN, 0}; ppoll(&state, 1, &limit, nullptr) == 1) {
      const ssize_t size = recv(from, buffer.data(), buffer.size(), 0);
      open = size > 0;
      if (open && count != nullptr) *count += size;
      if (open) under_way.emplace_back(Clock::now() + delay_, buffer.substr(0, size));
    }
    for (; !under_way.empty() && under_way.front().first <= Clock::now(); under_way.pop_front()) {
      if (!cut_)
        send(to, under_way.front().second.data(), under_way.front().second.size(), MSG_NOSIGNAL);
    }
  }
  if (!cut_) shutdown(to, SHUT_WR);
}

std::string FreeLoopbackAddress() {
  std::string address;
  Listen(address);
  return address;
}

}  // namespace npud::testing
