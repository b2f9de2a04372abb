#include "server/access.h"

namespace npud {

std::shared_ptr<const Identity> Identify(const Peer& peer, const std::vector<AccessRule>& rules) {
  auto identity = std::make_shared<Identity>();
  identity->name = peer.name.empty() ? "the anonymous caller" : "identity " + peer.name;
  if (peer.local()) identity->name = "user " + std::to_string(peer.uid);
  identity->may_upload = peer.name.empty();
  identity->uid = peer.uid;
  identity->listener = peer.listener;
  for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule) {
    if (rule->uid.value_or(peer.uid) != peer.uid) continue;
    if (rule->gid && !peer.groups.contains(*rule->gid)) continue;
    if (rule->listener.value_or(peer.listener) != peer.listener) continue;
    if (rule->name.value_or(peer.name) != peer.name) continue;
    identity->may_upload = rule->may_upload.value_or(identity->may_upload);
    identity->weight = rule->weight.value_or(identity->weight);
    identity->high_priority = rule->high_priority.value_or(identity->high_priority);
    identity->isolated = rule->isolated.value_or(identity->isolated);
    if (rule->quota) identity->quotas.push_back(rule->quota);
  }
  return identity;
}

}  // namespace npud
