// Puts what a backend reports into a worker's reply.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/worker/worker.pb.h"

namespace npud::worker {

void Describe(const DeviceInfo& info, Reply::Device& message);
void Describe(const Executable& executable, Reply::Model& message);
void Describe(const OperatorInfo& info, Reply::Operator& message);
void Describe(const OperatorTime& time, Reply::Operator& message);
// The result's bytes are left out.
void Describe(const Tensor& result, Reply::Tensor& message);

}  // namespace npud::worker
