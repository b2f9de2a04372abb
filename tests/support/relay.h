// Simulates a network between a client and a loopback port. It counts, delays and can drop traffic.
#pragma once

#include <list>
#include <thread>

#include "proto/base/posix.h"

namespace npud::testing {

class Relay {
 public:
  // `delay` applies in each direction.
  explicit Relay(const std::string& target, Duration delay = {});
  ~Relay();

  const std::string& address() const { return address_; }
  uint64_t bytes_to_target() const { return bytes_to_target_; }
  // Drops all traffic from now on, without telling either side.
  void Cut() { cut_ = true; }

 private:
  void Pass(int from, int to, std::atomic<uint64_t>* count, const std::stop_token& stop) const;

  const Duration delay_;
  std::string address_;
  const Descriptor listener_;
  std::atomic<uint64_t> bytes_to_target_ = 0;
  std::atomic<bool> cut_ = false;
  std::list<Descriptor> sockets_;
  std::list<std::jthread> passers_;
  std::jthread acceptor_;
};

Descriptor ConnectOnLoopback(const std::string& address);
// Returns a loopback address that nothing listened on a moment ago.
std::string FreeLoopbackAddress();

}  // namespace npud::testing
