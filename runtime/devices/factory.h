// Opens the devices that the configuration names.
#pragma once

#include <filesystem>

#include "runtime/devices/device.h"
#include "runtime/devices/device_spec.h"
#include "runtime/limits.h"

namespace npud {

// An empty `engine` means the ONNX Runtime that is installed with npud. Prepared models are cached
// under `state_dir`. Throws if a device is not there.
std::vector<std::unique_ptr<Device>> OpenDevices(std::span<const DeviceSpec> specs,
                                                 const std::filesystem::path& engine,
                                                 const std::filesystem::path& state_dir,
                                                 const Limits& limits);

}  // namespace npud
