// Handles the requests that several front ends share. All these functions throw Error.
#pragma once

#include "npud/v1/session.pb.h"
#include "proto/messages.h"
#include "server/services.h"

namespace npud {

// These two block while models load.
v1::LoadModelResponse LoadModel(ModelRepository& repository, Client& client,
                                const ModelRepository::LoadRequest& request);
void ReloadModels(ModelRepository& repository, const Client& client);
v1::session::ModelList ListModels(const ModelRepository& repository, const Identity& identity);

v1::CreateTaskResponse CreateTask(Client& client, const v1::CreateTaskRequest& request);

// The first call for a model is slow.
v1::ListOperatorsResponse ListOperators(Client& client, const v1::ListOperatorsRequest& request);
v1::ProfileResponse Profile(Client& client, const v1::ProfileRequest& request);
v1::DumpResponse Dump(Client& client, const v1::DumpRequest& request);

v1::DeviceLoad ToMessage(const Load& load);
void AddTensors(std::vector<Tensor> tensors, Repeated<v1::Tensor>& to);
void AddDevices(Runtime& runtime, Repeated<v1::Device>& to);

}  // namespace npud
