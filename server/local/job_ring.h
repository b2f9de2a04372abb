// Implements the daemon's end of proto/ring.h.
#pragma once

#include "proto/ring.h"
#include "runtime/client.h"

namespace npud {

// Takes one client's jobs, and reports their outcomes. A client that breaks the ring's rules is
// closed. Jobs keep the ring alive, but it takes no new ones once this object is gone.
class JobRing {
 public:
  explicit JobRing(const std::shared_ptr<Client>& client);

  // Returns the descriptors for the client: the ring's memory, then each priority's doorbell.
  std::vector<int> descriptors() const;

 private:
  class Shared;

  Descriptor memory_;
  PerPriority<Descriptor> doorbells_;
  PerPriority<Scheduler::Registration> listening_;
  std::shared_ptr<Shared> shared_;
};

// Keeps each device's load where every local client can read it, and none can write.
class LoadBoard {
 public:
  explicit LoadBoard(Scheduler& scheduler);

  int descriptor() const { return memory_.get(); }

 private:
  Descriptor memory_;
  Mapping mapping_;
  Scheduler::Registration watching_;
};

}  // namespace npud
