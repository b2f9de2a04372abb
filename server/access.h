// Turns the credentials of a connection into an identity, by the configuration's rules.
#pragma once

#include <optional>
#include <set>
#include <tuple>

#include "runtime/identity.h"

namespace npud {

struct Peer {
  std::string listener;
  uint32_t uid = Identity::kNoUser;
  std::set<uint32_t> groups;
  std::string name;  // that a network caller has proved, if any

  bool local() const { return uid != Identity::kNoUser; }

  bool operator<(const Peer& other) const {
    return std::tie(name, listener, uid, groups) <
           std::tie(other.name, other.listener, other.uid, other.groups);
  }
};

struct AccessRule {
  // It applies to peers that match all of these that are set.
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<std::string> listener;
  std::optional<std::string> name;

  std::optional<uint32_t> weight;
  std::optional<bool> high_priority;
  std::optional<bool> may_upload;
  std::optional<bool> isolated;
  std::shared_ptr<const Quota> quota;
};

// Each setting comes from the first matching rule that has it. Every matching quota applies. A
// caller with a name may upload only if a rule says so.
std::shared_ptr<const Identity> Identify(const Peer& peer, const std::vector<AccessRule>& rules);

}  // namespace npud
