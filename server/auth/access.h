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
  std::string name;    // This is the name that a network caller has proved, if any.
  bool probe = false;  // This is set if the peer connected to a health listener.

  bool local() const { return uid != Identity::kNoUser; }

  bool operator<(const Peer& other) const {
    return std::tie(name, listener, uid, groups, probe) <
           std::tie(other.name, other.listener, other.uid, other.groups, other.probe);
  }
};

struct AccessRule {
  // A rule applies to a peer that matches each of these four fields that is set.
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

// Holds the access rules, and the identity that they give each peer. This class is thread-safe.
class Access {
 public:
  explicit Access(std::vector<AccessRule> rules) : rules_(std::move(rules)) {}

  // Returns the peer's identity. Each right comes from the first matching rule that sets it, and
  // every matching quota applies. By default, a network caller with a name may not upload, and only
  // root and the daemon's user may monitor.
  std::shared_ptr<const Identity> Identify(const Peer& peer);

  // Replaces the rules. Identities in use get their new rights, and the new sizes of their quotas.
  // A newly added quota binds only the identities that Identify() returns from then on.
  void Replace(std::vector<AccessRule> rules);

 private:
  // Returns `identity` with the current rules' rights and quotas in place of any earlier ones.
  std::shared_ptr<const Identity> Apply(const Peer& peer, Identity identity) const
      NPUD_REQUIRES(mutex_);

  Mutex mutex_;
  std::vector<AccessRule> rules_ NPUD_GUARDED_BY(mutex_);
  std::map<Peer, std::shared_ptr<const Identity>> known_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
