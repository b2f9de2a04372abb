#include "server/auth/caller_registry.h"

#include <format>
#include <random>

namespace npud {
namespace {

constexpr uint32_t kMaxCalls = 1024;
constexpr uint32_t kInferencesPerQueuePlace = 4;

bool SameRights(const Identity& a, const Identity& b) {
  return a.name == b.name && a.rights() == b.rights() && a.quotas == b.quotas;
}

}  // namespace

std::shared_ptr<Client> CallerState::SharedClient() {
  const Lock lock(mutex_);
  if (!shared_) shared_ = runtime_.Connect(identity_, "gRPC and HTTP calls", 0);
  return shared_;
}

void CallerState::ReleaseUnused() {
  std::shared_ptr<Client> client;
  {
    const Lock lock(mutex_);
    client = shared_;
  }
  if (!client) return;
  client->ReleaseUnused();
  const Lock lock(mutex_);
  const bool in_use = client.use_count() > 2;
  if (!in_use && client->resource_counts().counts == Client::ResourceCounts().counts)
    shared_.reset();
}

std::string CallerState::Attach(std::string_view name) {
  std::random_device random;
  std::string token = std::format("{}-{}-{}-{}", random(), random(), random(), random());
  const Lock lock(mutex_);
  attached_.emplace(token, runtime_.Connect(identity_, name, 0));
  return token;
}

std::shared_ptr<Client> CallerState::Attached(std::string_view token) const {
  const Lock lock(mutex_);
  const auto found = attached_.find(token);
  if (found == attached_.end()) {
    throw Error(Code::kUnknownHandle,
                "the npud-token belongs to no open Attach stream; attach again");
  }
  return found->second;
}

void CallerState::Detach(const std::string& token) {
  Attached(token)->Close();
  const Lock lock(mutex_);
  attached_.erase(token);
}

CallerState::OpenRequest CallerState::CountCall() {
  OpenRequest request{shared_from_this(), CountGuard(calls_)};
  if (request.count.count_at_entry() <= kMaxCalls) return request;
  throw Error(Code::kLimit, "an identity may have at most {} calls open at once", kMaxCalls);
}

CallerState::OpenRequest CallerState::CountInference() {
  const uint32_t limit = kInferencesPerQueuePlace * runtime_.scheduler().load(0).depth;
  OpenRequest request{shared_from_this(), CountGuard(inferences_)};
  if (request.count.count_at_entry() <= limit) return request;
  // Load balancers retry kUnavailable on another server.
  throw Error(Code::kUnavailable,
              "the queue is full: {} has {} requests open, which is {} times queue-depth",
              identity_->name, limit, kInferencesPerQueuePlace);
}

std::shared_ptr<CallerState> CallerRegistry::Of(const Peer& peer) {
  const Lock lock(mutex_);
  if (const auto found = callers_.find(peer); found != callers_.end()) return found->second;
  auto identity = access_.Identify(peer);
  for (const auto& [other, caller] : callers_) {
    if (SameRights(*caller->identity(), *identity)) return callers_[peer] = caller;
  }
  return callers_[peer] = std::make_shared<CallerState>(runtime_, std::move(identity));
}

void CallerRegistry::ApplyNewRules() {
  // Destroying a CallerState is slow, so this map outlives the lock.
  std::map<Peer, std::shared_ptr<CallerState>> before;
  const Lock lock(mutex_);
  before.swap(callers_);
  for (const auto& [peer, caller] : before) {
    if (SameRights(*caller->identity(), *access_.Identify(peer))) callers_[peer] = caller;
  }
}

void CallerRegistry::ReleaseUnused() {
  std::set<std::shared_ptr<CallerState>> distinct;
  {
    const Lock lock(mutex_);
    for (const auto& [peer, caller] : callers_) distinct.insert(caller);
  }
  for (const auto& caller : distinct) caller->ReleaseUnused();
}

}  // namespace npud
