#include "client/core/core.h"

#include <pthread.h>

namespace npud::client {

Core& Core::Get() {
  static Core* core = [] {
    // The parent's locks may be held and its handles are not the child's, so the child leaves all
    // of that alone. To the child, the parent's blocks are ordinary memory.
    pthread_atfork(nullptr, nullptr, [] {
      LeaveLinksToParent();
      if (core == nullptr) return;
      const Core& parents = *std::exchange(core, new Core);
      for (size_t i = 0; i < parents.libraries_.size(); ++i)
        core->libraries_.at(i).initialised_ = parents.libraries_.at(i).initialised_.load();
    });
    return new Core;
  }();
  return *core;
}

std::shared_ptr<Connection> Core::Connect() {
  // For a daemon that is starting at the same moment. Further tries in a row fail at once.
  constexpr Duration kPatience = std::chrono::seconds(1);
  const Lock lock(mutex_);
  std::shared_ptr<Connection> connection = connection_.lock();
  if (!connection || !connection->channel().usable()) {
    connection = std::make_shared<Connection>(std::exchange(has_waited_, true) ? Duration::zero()
                                                                               : kPatience);
    connection_ = connection;
    has_waited_ = false;
  }
  return connection;
}

}  // namespace npud::client
