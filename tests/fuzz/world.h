// Gives the fuzz targets a daemon without sockets or an engine.
#pragma once

#include <functional>

#include "proto/messages.h"
#include "server/local/job_ring.h"
#include "server/services.h"

namespace npud::fuzz {

// The fake device accepts any bytes as a model, and picks one of these by the first byte.
inline constexpr std::string_view kModels = "0123";

// The corpus names these handles, so their numbers must not change. The models' tasks come last.
enum Handles : uint64_t {
  kSmallBlock = 2,
  kLargeBlock,
  kMatMulTask,
  kImageTask,
  kCopyTask,
  kElementwiseTask,
  kFirstModelTask
};

struct World {
  static World& Get();

  // Makes the job that a request stands for, and runs it on this thread.
  void Run(v1::ForwardRequest& request) const;
  void RunBlockingCalls();

  Config config;
  Credentials credentials{{}};
  Runtime runtime;
  std::vector<std::move_only_function<void()>> blocking_calls;
  Services services;
  LoadBoard board{runtime.scheduler()};
  std::shared_ptr<CallerState> caller;
  std::shared_ptr<Client> client;  // This client holds the Handles.

 private:
  World();
};

}  // namespace npud::fuzz
