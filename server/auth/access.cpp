#include "server/auth/access.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace npud {

std::shared_ptr<const Identity> Access::Identify(const Peer& peer) {
  const Lock lock(mutex_);
  if (const auto found = known_.find(peer); found != known_.end()) return found->second;
  std::string name = peer.name.empty() ? "the anonymous caller" : "identity " + peer.name;
  if (peer.probe) name = "health probes";
  if (peer.local()) name = "user " + std::to_string(peer.uid);
  return known_[peer] = Apply(peer, {std::move(name), peer.uid, peer.listener});
}

void Access::Replace(std::vector<AccessRule> rules) {
  const Lock lock(mutex_);
  // A Quota object counts what its clients hold, so a holder keeps its object across a reload.
  for (AccessRule& rule : rules) {
    const auto old = std::ranges::find_if(rules_, [&](const AccessRule& each) {
      return rule.quota && each.quota && each.quota->holder == rule.quota->holder;
    });
    if (old == rules_.end()) continue;
    old->quota->bytes = rule.quota->bytes.load();
    rule.quota = std::exchange(old->quota, nullptr);
  }
  for (const AccessRule& old : std::exchange(rules_, std::move(rules))) {
    if (old.quota) old.quota->bytes = UINT64_MAX;
  }
  for (auto& [peer, identity] : known_) identity = Apply(peer, *identity);
}

std::shared_ptr<const Identity> Access::Apply(const Peer& peer, Identity identity) const {
  Rights rights{.may_upload = peer.name.empty(),
                .monitors = peer.uid == 0 || peer.uid == geteuid()};
  identity.quotas.clear();
  for (const AccessRule& rule : std::views::reverse(rules_)) {
    if (rule.uid.value_or(peer.uid) != peer.uid) continue;
    if (rule.gid && !peer.groups.contains(*rule.gid)) continue;
    if (rule.listener.value_or(peer.listener) != peer.listener) continue;
    if (rule.name.value_or(peer.name) != peer.name) continue;
    rights.may_upload = rule.may_upload.value_or(rights.may_upload);
    rights.weight = rule.weight.value_or(rights.weight);
    rights.high_priority = rule.high_priority.value_or(rights.high_priority);
    rights.isolated = rule.isolated.value_or(rights.isolated);
    rights.monitors = rule.monitors.value_or(rights.monitors);
    if (rule.quota) identity.quotas.push_back(rule.quota);
  }
  *identity.current_rights = rights;
  return std::make_shared<Identity>(std::move(identity));
}

}  // namespace npud
