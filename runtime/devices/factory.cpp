#include "runtime/devices/factory.h"

#include "proto/base/error.h"
#include "runtime/onnx/devices.h"
#include "runtime/vendor/device.h"

namespace npud {

namespace fs = std::filesystem;

std::vector<std::unique_ptr<Device>> OpenDevices(std::span<const DeviceSpec> specs,
                                                 const fs::path& engine, const fs::path& state_dir,
                                                 const Limits& limits) {
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const onnx::Loader loader{
      prefix / "libexec/npud/npud-loader",
      engine.empty() ? prefix / "lib/npud/engine/libonnxruntime.so.1" : engine};
  std::vector<std::unique_ptr<Device>> devices;
  const onnx::Setup setup{loader, fs::absolute(state_dir) / "model-cache", limits};
  devices.reserve(specs.size());
  const auto open = [&]<typename Spec>(const Spec& spec) -> std::unique_ptr<Device> {
    if constexpr (std::is_same_v<Spec, VendorSpec>) {
      return vendor::OpenDevice(spec);
    } else if constexpr (NPUD_ONNXRUNTIME) {
      return onnx::OpenDevice(spec, setup);
    } else {
      throw Error(Code::kUnknownDevice,
                  "this npud is built without ONNX Runtime; give it --device vendor:LIBRARY");
    }
  };
  for (const DeviceSpec& spec : specs) devices.push_back(std::visit(open, spec));
  return devices;
}

}  // namespace npud
