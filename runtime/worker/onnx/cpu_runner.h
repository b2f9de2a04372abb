// Runs one prepared model on this machine's cores, one job at a time.
#pragma once

#include "runtime/worker/onnx/runner.h"

namespace npud::onnx {

// An instance's threads are fixed when it is made, and threads do not survive a fork. So the runner
// starts with an instance that has none, and a fork that is to use several cores opens another.
// They map the same weights. Unlike other runners, this one is not thread-safe.
class CpuRunner : public Runner {
 public:
  CpuRunner(const Ort::Env& engine, const Prepared& model);

  const Ort::Session& any() const override { return inherited_; }
  void WarmUp(const Lease& lease) override;
  void Use(const Lease& /*lease*/, const Run& run) override { run(own_ ? *own_ : inherited_); }
  Ort::Session OpenProfiled(const Lease& lease,
                            const std::filesystem::path& prefix) const override {
    return Open(lease.cores, prefix);
  }

 private:
  Ort::Session Open(uint32_t cores, const std::filesystem::path& profile = {}) const;

  const Ort::Env& engine_;
  const Prepared model_;
  // All forks would draw the same numbers from the inherited instance of such a model.
  const bool lacks_seeds_;
  Ort::Session inherited_;
  std::optional<Ort::Session> own_;
};

}  // namespace npud::onnx
