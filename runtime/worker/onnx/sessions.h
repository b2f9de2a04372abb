// Holds the engine's instances of one prepared model, on this machine's cores.
//
// An instance's threads are fixed when it is made. So a model has one without threads, which any
// number of one-core jobs share, and for each priority as many wider ones as jobs come to need.
// They all map the same weights.
#pragma once

#include <list>

#include "proto/base/mutex.h"
#include "runtime/onnx/runner.h"

namespace npud::onnx {

// Runs a function later, on a background thread at the process's own priority.
using Background = std::function<void(std::function<void()> chore)>;

class Sessions : public Runner, public std::enable_shared_from_this<Sessions> {
 public:
  // Makes the instances for one core and for all `cores`.
  Sessions(const Ort::Env& engine, const Prepared& model, uint32_t cores, Background background);

  const Ort::Session& any() const override { return narrow_; }
  // Never waits. If no idle instance is as wide as the lease, uses a narrower one and has another
  // made in the background.
  void Use(const Lease& lease, const Run& run) override;
  Ort::Session OpenProfiled(const Lease& lease,
                            const std::filesystem::path& prefix) const override {
    return Open(lease.priority, lease.cores, prefix);
  }

 private:
  struct Wide {
    Priority priority;
    uint32_t cores;
    Ort::Session session;
    bool in_use = false;
  };

  std::shared_ptr<Ort::Session> Acquire(const Lease& lease, bool& lacking);
  void Add(Priority priority, uint32_t cores);
  Ort::Session Open(Priority priority, uint32_t cores,
                    const std::filesystem::path& profile = {}) const;

  const Ort::Env& engine_;
  const std::filesystem::path graph_;
  const bool optimised_;
  const Background background_;
  Ort::Session narrow_;

  Mutex mutex_;
  std::list<Wide> wide_ NPUD_GUARDED_BY(mutex_);
  bool adding_ NPUD_GUARDED_BY(mutex_) = false;
};

}  // namespace npud::onnx
