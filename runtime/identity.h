// Who a client is, and what it may do.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace npud {

// A limit on the pool memory that some clients hold between them.
struct Quota {
  std::string holder;  // for messages: "user alice"
  uint64_t bytes = 0;
  std::string setting = "memory-quota";
};

struct Identity {
  static constexpr uint32_t kNoUser = UINT32_MAX;

  std::string name;  // "user 1000", "identity alice" or "the anonymous caller"
  uint32_t uid = kNoUser;
  std::string listener;  // the address that it came in on

  uint32_t weight = 1;
  bool high_priority = true;  // if not, its urgent jobs run as normal ones
  bool may_upload = true;     // models
  bool isolated = false;      // its blocks are kept from other listeners' clients
  std::vector<std::shared_ptr<const Quota>> quotas;
};

}  // namespace npud
