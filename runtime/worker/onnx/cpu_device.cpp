// Implements the `cpu` device, which runs ONNX Runtime on this machine's cores.

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <format>

#include "runtime/host/machine.h"
#include "runtime/onnx/onnx_device.h"
#include "runtime/onnx/sessions.h"

namespace npud::onnx {
namespace {

class CpuDevice : public OnnxDevice {
 public:
  CpuDevice(const CpuSpec& spec, const Setup& setup)
      : OnnxDevice(setup, /*portable=*/false),
        cores_(spec.cores != 0 ? spec.cores : UsableCores()) {}

  DeviceInfo info() const override {
    const CpuFacts cpu = ReadCpuFacts();
    return {"cpu", std::format("ONNX Runtime {}", EngineVersion()), cores_, cpu.current_mhz,
            cpu.max_mhz};
  }

 private:
  std::shared_ptr<Runner> NewRunner(const Prepared& model) override {
    return std::make_shared<Sessions>(engine(), model, cores_, [this](std::function<void()> chore) {
      boost::asio::post(background_, std::move(chore));
    });
  }

  const uint32_t cores_;
  boost::asio::thread_pool background_{1};
};

}  // namespace

std::unique_ptr<Device> OpenDevice(const CpuSpec& spec, const Setup& setup) {
  return std::make_unique<CpuDevice>(spec, setup);
}

}  // namespace npud::onnx
