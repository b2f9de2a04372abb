// Checks what a worker says, before the daemon relies on any of it. A worker runs a client's model,
// and so may say anything. All of these throw Error.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/worker/worker.pb.h"

namespace npud {

struct ModelDescription {
  ModelInfo info;
  std::vector<std::string> fallbacks;
};

// Parses a reply, whose message is the first `message_size` of the `bytes`. Throws the error that
// it reports, if any.
void ParseReply(std::span<const std::byte> bytes, uint64_t message_size, worker::Reply& reply);

// The result's `cores` and `offloads` are left for the caller to set.
DeviceInfo ReadDevice(const worker::Reply& reply);
std::vector<std::string> ReadSandboxLayers(const worker::Reply& reply);
ModelDescription ReadModel(const worker::Reply& reply);
std::vector<OperatorInfo> ReadOperators(const worker::Reply& reply);
std::vector<OperatorTime> ReadProfile(const worker::Reply& reply);

// In these two, `data` is what follows the reply's message. They return what Executable::Run() and
// Executable::Dump() promise.
std::vector<Tensor> ReadResults(const worker::Reply& reply, std::span<const std::byte> data,
                                const ModelInfo& model, std::span<const TensorView> outputs);
std::vector<Tensor> ReadDump(const worker::Reply& reply, std::span<const std::byte> data,
                             const std::vector<std::string>& names);

}  // namespace npud
