// The engine's instances of one prepared model.
//
// An instance's threads are fixed when it is made. So a model has one without threads, which any
// number of one-core jobs share, and for each priority as many wider ones as jobs come to need.
// They all map the same weights.
#pragma once

#include <list>

#include "proto/core/mutex.h"
#include "runtime/device.h"
#include "runtime/onnx/engine.h"

namespace npud::onnx {

// Thread-safe.
class Sessions {
 public:
  // Makes the instances for one core and for all `cores`.
  Sessions(const Ort::Env& engine, std::filesystem::path graph, bool optimised, uint32_t cores);

  // An instance for `lease`, which is the caller's while it holds the pointer. Never blocks: if
  // none is as wide as the lease, the result is narrower, and `lacking` is set once.
  std::shared_ptr<Ort::Session> Acquire(const Lease& lease, bool& lacking);

  // Makes the instance that Acquire() found lacking. Takes a while. The calling thread must have
  // the process's own rank.
  void Add(Priority priority, uint32_t cores);

  // A new instance, for the caller alone. With `profile`, it writes one to a file that starts so.
  Ort::Session Open(Priority priority, uint32_t cores,
                    const std::filesystem::path& profile = {}) const;

  const Ort::Session& narrow() const { return narrow_; }

 private:
  struct Wide {
    Priority priority;
    uint32_t cores;
    Ort::Session session;
    bool in_use = false;
  };

  const Ort::Env& engine_;
  const std::filesystem::path graph_;
  const bool optimised_;
  Ort::Session narrow_;

  Mutex mutex_;
  std::list<Wide> wide_ NPUD_GUARDED_BY(mutex_);
  bool adding_ NPUD_GUARDED_BY(mutex_) = false;
};

}  // namespace npud::onnx
