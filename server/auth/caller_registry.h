// Holds what the gRPC and HTTP callers of one identity share, however many connections they use.
#pragma once

#include <map>

#include "runtime/client.h"
#include "server/auth/access.h"

namespace npud {

// Holds one identity's clients, and counts its open requests. This class is thread-safe.
class CallerState : public std::enable_shared_from_this<CallerState> {
 public:
  // Counts one request against its identity's limit for as long as it lives.
  struct OpenRequest {
    std::shared_ptr<CallerState> caller;  // This keeps the counter alive.
    CountGuard count;
  };

  CallerState(Runtime& runtime, std::shared_ptr<const Identity> identity)
      : runtime_(runtime), identity_(std::move(identity)) {}

  const std::shared_ptr<const Identity>& identity() const { return identity_; }

  // Returns the client for all callers that have not attached one of their own.
  std::shared_ptr<Client> SharedClient();
  // Releases the shared client's resources that have not been used since the previous call.
  void ReleaseUnused();

  // Starts a client, and returns the token that finds it until Detach() closes it.
  std::string Attach(std::string_view name);
  std::shared_ptr<Client> Attached(std::string_view token) const;
  void Detach(const std::string& token);

  // These count a request while the result lives, and throw past the identity's limit.
  OpenRequest CountCall();
  OpenRequest CountInference();

 private:
  Runtime& runtime_;
  const std::shared_ptr<const Identity> identity_;
  std::atomic<uint32_t> calls_ = 0;
  std::atomic<uint32_t> inferences_ = 0;

  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<Client>, std::less<>> attached_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<Client> shared_ NPUD_GUARDED_BY(mutex_);
};

// Maps each peer to its CallerState. This class is thread-safe.
class CallerRegistry {
 public:
  CallerRegistry(Runtime& runtime, Access& access) : runtime_(runtime), access_(access) {}

  // Returns the peer's state. Peers with the same name, rights and quotas share one.
  std::shared_ptr<CallerState> Of(const Peer& peer);
  // Call this after the rules change. A peer whose state no longer fits its rights gets a new one.
  void ApplyNewRules();
  void ReleaseUnused();

 private:
  Runtime& runtime_;
  Access& access_;

  Mutex mutex_;
  std::map<Peer, std::shared_ptr<CallerState>> callers_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
