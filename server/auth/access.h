// Turns the credentials of a connection into an identity, by the configuration's rules.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "proto/base/mutex.h"
#include "runtime/identity.h"

namespace npud {

struct Peer {
  std::string listener;
  uint32_t uid = Identity::kNoUser;
  std::set<uint32_t> groups;
  std::string name;    // that a network caller has proved, if any
  bool probe = false;  // on a health listener

  bool local() const { return uid != Identity::kNoUser; }

  bool operator<(const Peer& other) const {
    return std::tie(name, listener, uid, groups, probe) <
           std::tie(other.name, other.listener, other.uid, other.groups, other.probe);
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
  std::optional<bool> monitors;
  std::shared_ptr<Quota> quota;
};

// Thread-safe.
class Access {
 public:
  explicit Access(std::vector<AccessRule> rules) : rules_(std::move(rules)) {}

  // Each right comes from the first matching rule that has it. Every matching quota applies. Unless
  // a rule says otherwise, a caller with a name may not upload, and only root and the daemon's user
  // monitor.
  std::shared_ptr<const Identity> Identify(const Peer& peer);

  // Identities that are in use get their new rights, and the new sizes of their quotas. A quota
  // that they did not have binds only later ones.
  void Replace(std::vector<AccessRule> rules);

 private:
  // `identity` may have been made by earlier rules.
  std::shared_ptr<const Identity> Apply(const Peer& peer, Identity identity) const
      NPUD_REQUIRES(mutex_);

  Mutex mutex_;
  std::vector<AccessRule> rules_ NPUD_GUARDED_BY(mutex_);
  std::map<Peer, std::shared_ptr<const Identity>> known_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
