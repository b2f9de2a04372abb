// Defines the `cpu` device, whose workers each run one model for one trust domain.
//
// A zygote process has the engine loaded, and never sees a model. A loaded model is a sandboxed
// fork of it, the template, which has an instance open and never sees a client's data. Runners are
// forks of the template. Each does one job at a time, so that killing it ends only that job.
#pragma once

#include "runtime/devices/device_spec.h"
#include "runtime/devices/model_preparer.h"

namespace npud {

// Throws if the engine cannot be opened.
std::unique_ptr<Device> OpenCpuDevice(const CpuSpec& spec, const DeviceSetup& setup);

}  // namespace npud
