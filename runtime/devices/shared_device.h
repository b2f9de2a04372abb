// Defines the devices that must have one owner: `cuda`, `provider` and `vendor`.
//
// One worker process holds all of such a device's models, and has a thread for each job in flight.
// If it dies it is replaced, and each model is loaded again for its next job.
#pragma once

#include "runtime/devices/device_spec.h"
#include "runtime/devices/model_preparer.h"

namespace npud {

// These throw if the device is not there.
std::unique_ptr<Device> OpenSharedDevice(const CudaSpec& spec, const DeviceSetup& setup);
std::unique_ptr<Device> OpenSharedDevice(const ProviderSpec& spec, const DeviceSetup& setup);
std::unique_ptr<Device> OpenSharedDevice(const VendorSpec& spec, const DeviceSetup& setup);

}  // namespace npud
