// Opens the devices that run models on ONNX Runtime. OpenDevice() throws if the device is missing.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/device_spec.h"
#include "runtime/limits.h"
#include "runtime/onnx/loader.h"

namespace npud::onnx {

struct Setup {
  Loader loader;
  std::filesystem::path cache;  // This folder holds the prepared models.
  Limits limits;
};

std::unique_ptr<Device> OpenDevice(const CpuSpec& spec, const Setup& setup);
std::unique_ptr<Device> OpenDevice(const CudaSpec& spec, const Setup& setup);
std::unique_ptr<Device> OpenDevice(const ProviderSpec& spec, const Setup& setup);

}  // namespace npud::onnx
