// What differs between the devices that run a prepared model on ONNX Runtime.
#pragma once

#include <functional>

#include "runtime/devices/device.h"
#include "runtime/onnx/engine.h"

namespace npud::onnx {

// One model's instances of the engine. Thread-safe. Its calls throw Error or Ort::Exception.
class Runner {
 public:
  using Run = std::function<void(Ort::Session&)>;

  virtual ~Runner() = default;

  // To ask about the model.
  virtual const Ort::Session& any() const = 0;
  virtual void Use(const Lease& lease, const Run& run) = 0;

  // As Executable::Run(), if it has a quicker way for these shapes than an instance.
  virtual std::optional<std::vector<Tensor>> Replay(std::span<const TensorView> /*inputs*/,
                                                    std::span<const TensorView> /*outputs*/,
                                                    const Lease& /*lease*/) {
    return {};
  }

  // A new instance, which writes a profile to a file that starts with `prefix`.
  virtual Ort::Session OpenProfiled(const Lease& /*lease*/,
                                    const std::filesystem::path& /*prefix*/) const {
    throw Error(Code::kUnsupported, "only a cpu device can profile a model");
  }

  virtual std::vector<std::string> Fallbacks() const { return {}; }
};

// What the loader has left.
struct Prepared {
  std::filesystem::path graph;
  bool optimised = false;
  bool draws_at_random = false;
};

using RunnerFactory = std::function<std::shared_ptr<Runner>(const Prepared&)>;

}  // namespace npud::onnx
