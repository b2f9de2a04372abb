// What the messages mean, whichever front door they came through. All of these throw Error.
#pragma once

#include "npud/v1/local.pb.h"
#include "proto/messages.h"
#include "runtime/client.h"

namespace npud {

// Blocks while the model loads.
v1::LoadModelResponse LoadModel(Client& client, std::span<const std::byte> bytes);
v1::CreateTaskResponse CreateTask(Client& client, const v1::CreateTaskRequest& request);

// The job for a request, checked and ready for a `done` and the scheduler. It keeps nothing of the
// request.
std::shared_ptr<Job> MakeJob(Client& client, const v1::ForwardRequest& request);

// The first call for a model takes a while.
v1::ListOperatorsResponse ListOperators(Client& client, const v1::ListOperatorsRequest& request);
v1::ProfileResponse Profile(Client& client, const v1::ProfileRequest& request);
v1::DumpResponse Dump(Client& client, const v1::DumpRequest& request);

v1::DeviceLoad ToMessage(const Load& load);
void AddTensors(std::vector<Tensor> tensors, Repeated<v1::Tensor>& to);
void AddDevices(Runtime& runtime, Repeated<v1::Device>& to);

// Other users' clients are listed only for root and the daemon's own user.
v1::local::Status GetStatus(Runtime& runtime, const Identity& asker);

}  // namespace npud
