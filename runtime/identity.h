// Who a client is, and what it may do.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace npud {

// A limit on the pool memory that some clients hold between them.
struct Quota {
  Quota(std::string holder, uint64_t bytes, std::string setting = "memory-quota")
      : holder(std::move(holder)), bytes(bytes), setting(std::move(setting)) {}

  const std::string holder;  // for messages: "user alice"
  std::atomic<uint64_t> bytes;
  const std::string setting;
};

struct alignas(8) Rights {
  uint32_t weight = 1;
  bool high_priority = true;  // if not, its urgent jobs run as normal ones
  bool may_upload = true;     // models
  bool isolated = false;      // its blocks are kept from other listeners' clients
  bool monitors = false;      // it sees other identities' clients

  bool operator==(const Rights&) const = default;
};

struct Identity {
  static constexpr uint32_t kNoUser = UINT32_MAX;

  Rights rights() const { return current_rights->load(std::memory_order_relaxed); }

  std::string name;  // "user 1000", "identity alice" or "the anonymous caller"
  uint32_t uid = kNoUser;
  std::string listener;  // the address that it came in on
  // Copies share these, so that new rules reach the clients that are connected.
  std::shared_ptr<std::atomic<Rights>> current_rights = std::make_shared<std::atomic<Rights>>();
  std::vector<std::shared_ptr<const Quota>> quotas;
};

}  // namespace npud
