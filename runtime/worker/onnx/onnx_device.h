// Holds what the backends on ONNX Runtime share.
#pragma once

#include "runtime/worker/onnx/devices.h"
#include "runtime/worker/onnx/executable.h"

namespace npud::onnx {

class OnnxDevice : public worker::Backend {
 public:
  std::string CacheKey() const final;
  void Prepare(const std::filesystem::path& folder, bool portable) final;
  std::unique_ptr<Executable> Load(const worker::ModelFiles& files) final;
  void TrimIdle() final;

 protected:
  explicit OnnxDevice(const Setup& setup);

  Ort::Env& engine() const { return engine_; }
  virtual std::shared_ptr<Runner> NewRunner(const Prepared& model) = 0;

 private:
  Ort::Env& engine_;
};

}  // namespace npud::onnx
