// Declares the part that differs between the devices that run a prepared model on ONNX Runtime.
#pragma once

#include <functional>

#include "runtime/devices/device.h"
#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

// Holds one model's engine instances. It is thread-safe, and throws Error or Ort::Exception.
class Runner {
 public:
  using Run = std::function<void(Ort::Session&)>;

  virtual ~Runner() = default;

  // Returns an instance that serves to query the model.
  virtual const Ort::Session& any() const = 0;
  virtual void WarmUp(const Lease& /*lease*/) {}
  virtual void Use(const Lease& lease, const Run& run) = 0;

  // Behaves as Executable::Run() if there is a quicker way than an instance; else returns nothing.
  virtual std::optional<std::vector<Tensor>> Replay(std::span<const TensorView> /*inputs*/,
                                                    std::span<const TensorView> /*outputs*/,
                                                    const Lease& /*lease*/) {
    return {};
  }

  // Opens a new instance, which writes a profile to a file whose name starts with `prefix`.
  virtual Ort::Session OpenProfiled(const Lease& /*lease*/,
                                    const std::filesystem::path& /*prefix*/) const {
    throw Error(Code::kUnsupported, "only a cpu device can profile a model");
  }

  virtual std::vector<std::string> Fallbacks() const { return {}; }
};

// Runs a function later, on a background thread.
using Background = std::function<void(std::function<void()> work)>;

// Describes a model that Prepare() has saved.
struct Prepared {
  std::filesystem::path graph;
  bool optimised = false;
  bool draws_at_random = false;
};

using RunnerFactory = std::function<std::shared_ptr<Runner>(const Prepared&)>;

}  // namespace npud::onnx
