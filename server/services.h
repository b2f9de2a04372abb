// Holds the objects that all front ends share.
#pragma once

#include <functional>

#include "server/auth/caller_registry.h"
#include "server/config/config.h"
#include "server/repository/model_repository.h"

namespace npud {

// Runs a slow call, such as loading a model, on a pool of threads that may block.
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
  std::atomic<bool> tracing = false;  // This is set while an HTTP caller's trace is being made.
  std::atomic<bool> ready = true;     // This is cleared when the daemon drains or has hung.

  // These are the listening addresses, with their actual ports. They are set before any request.
  std::vector<std::string> listeners;
  std::vector<std::string> http_listeners;
};

}  // namespace npud
