// Holds what the devices on ONNX Runtime share: their models go through the loader and the cache.
#pragma once

#include "runtime/onnx/devices.h"
#include "runtime/onnx/executable.h"

namespace npud::onnx {

class OnnxDevice : public Device {
 public:
  std::unique_ptr<Executable> Load(std::span<const std::byte> model, const std::string& sha256,
                                   const std::stop_token& stop_token) final;
  void TrimIdle() final;

 protected:
  // `portable` sets Loader::portable.
  OnnxDevice(const Setup& setup, bool portable);

  Ort::Env& engine() const { return engine_; }
  virtual std::shared_ptr<Runner> NewRunner(const Prepared& model) = 0;

 private:
  Loader loader_;
  Ort::Env& engine_;
  ModelCache cache_;
};

}  // namespace npud::onnx
