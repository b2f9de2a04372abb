// The client core: all that this process holds of npud. The vendor APIs only translate onto it.
#pragma once

#include "client/core/library.h"

namespace npud::client {

// Thread-safe.
class Core {
 public:
  // Never destroyed, so that it can be used while the process exits. A forked child gets a new one.
  static Core& Get();

  // The live connection, made now if there is none. It closes when nothing holds it.
  std::shared_ptr<Connection> Connect();

  // Needs no init call.
  Memory& memory() { return memory_; }
  Library& npu() { return npu_; }
  Library& cv() { return cv_; }

 private:
  Memory memory_;
  Library npu_{*this};
  Library cv_{*this};

  Mutex mutex_;
  std::weak_ptr<Connection> connection_ NPUD_GUARDED_BY(mutex_);
  bool has_waited_ NPUD_GUARDED_BY(mutex_) = false;
};

}  // namespace npud::client
