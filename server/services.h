// What stands behind every front door.
#pragma once

#include <functional>

#include "server/auth/caller_registry.h"
#include "server/config/config.h"
#include "server/repository/model_repository.h"

namespace npud {

// Has a pool of threads do something slow, such as loading a model.
using PostBlocking = std::function<void(std::move_only_function<void()>)>;

struct Services {
  const Config& config;
  Runtime& runtime;
  Credentials& credentials;
  PostBlocking post_blocking;

  ModelRepository repository{runtime.models(), config.models};
  Access access{config.rules};
  CallerRegistry callers{runtime, access};
  const Time started = Clock::now();
  const uint64_t run = std::chrono::system_clock::now().time_since_epoch().count();
  std::atomic<bool> tracing = false;  // for an HTTP caller
  std::atomic<bool> ready = true;     // until the daemon starts to drain

  // Where the daemon listens, with the ports that it got. Set before any call.
  std::vector<std::string> listeners;
  std::vector<std::string> http_listeners;
};

}  // namespace npud
