#include "runtime/devices/factory.h"

#include "runtime/devices/cpu_device.h"
#include "runtime/devices/shared_device.h"

namespace npud {

namespace fs = std::filesystem;

std::vector<std::unique_ptr<Device>> OpenDevices(std::span<const DeviceSpec> specs,
                                                 const fs::path& engine, const fs::path& state_dir,
                                                 const Limits& limits) {
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const DeviceSetup setup{prefix / "libexec/npud/npud-worker",
                          engine.empty() ? prefix / "lib/npud/engine/libonnxruntime.so.1" : engine,
                          fs::absolute(state_dir) / "model-cache", limits};
  const auto open = [&]<typename Spec>(const Spec& spec) {
    if constexpr (std::is_same_v<Spec, CpuSpec>) {
      return OpenCpuDevice(spec, setup);
    } else {
      return OpenSharedDevice(spec, setup);
    }
  };
  std::vector<std::unique_ptr<Device>> devices;
  devices.reserve(specs.size());
  for (const DeviceSpec& spec : specs) devices.push_back(std::visit(open, spec));
  return devices;
}

}  // namespace npud
