// Says who a client is, and what it may do.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace npud {

// Limits the pool memory that some clients hold between them.
struct Quota {
  Quota(std::string holder, uint64_t bytes, std::string setting = "memory-quota")
      : holder(std::move(holder)), bytes(bytes), setting(std::move(setting)) {}

  const std::string holder;  // Error messages name the holder, such as "user alice".
  std::atomic<uint64_t> bytes;
  const std::string setting;
};

struct alignas(8) Rights {
  uint32_t weight = 1;
  bool high_priority = true;  // If false, the client's urgent jobs run as normal ones.
  bool may_upload = true;     // The client may send models of its own.
  bool isolated = false;      // The client's blocks are hidden from other listeners' clients.
  bool monitors = false;      // The client sees other identities' clients in the status.

  bool operator==(const Rights&) const = default;
};

struct Identity {
  static constexpr uint32_t kNoUser = UINT32_MAX;

  Rights rights() const { return current_rights->load(std::memory_order_relaxed); }
  // Names those who may reach each other's data anyway: a local user on one socket, or a network
  // identity.
  std::string domain() const { return uid == kNoUser ? name : name + " at " + listener; }

  std::string name;  // This is like "user 1000", "identity alice" or "the anonymous caller".
  uint32_t uid = kNoUser;
  std::string listener;  // This is the address that the client connected to.
  // Copies of an Identity share the rights, so that new rules reach clients that are connected.
  std::shared_ptr<std::atomic<Rights>> current_rights = std::make_shared<std::atomic<Rights>>();
  std::vector<std::shared_ptr<const Quota>> quotas;
};

}  // namespace npud
