#include "server/api/handlers.h"

namespace npud {
namespace {

std::shared_ptr<Task> NewTask(Client& client, const v1::CreateTaskRequest& request) {
  const auto& maximum = request.mat_mul();
  if (request.has_mat_mul())
    return NewMatMulTask({maximum.max_m(), maximum.max_n(), maximum.max_k()},
                         client.runtime().devices());
  if (request.has_convert_images()) return NewImageTask();
  if (request.has_copy()) return NewCopyTask();
  if (request.has_apply_elementwise()) return NewElementwiseTask();
  return std::make_shared<ModelTask>(client.Find<const Model>(Handle{request.model()}),
                                     request.batch());
}

std::shared_ptr<ModelTask> FindModelTask(Client& client, uint64_t handle) {
  auto task = std::dynamic_pointer_cast<ModelTask>(client.Find<Task>(Handle{handle}));
  if (!task) throw Error(Code::kUnknownTask, "task {} runs no model", handle);
  return task;
}

}  // namespace

v1::LoadModelResponse LoadModel(ModelRepository& repository, Client& client,
                                const ModelRepository::LoadRequest& request) {
  const auto model = repository.Load(client, request);
  v1::LoadModelResponse response;
  v1::ModelInfo& info = *response.mutable_info();
  info.set_name(model->info().name);
  info.set_producer(model->info().producer);
  ToMessage(model->info().inputs, *info.mutable_inputs());
  ToMessage(model->info().outputs, *info.mutable_outputs());
  info.set_max_batch(model->info().max_batch);
  response.set_sha256(model->sha256);
  response.set_model(Raw(client.Hold(model)));
  return response;
}

void ReloadModels(ModelRepository& repository, const Client& client) {
  ModelRepository::CheckMayUpload(*client.identity());
  repository.Reload(client.closing());
}

v1::session::ModelList ListModels(const ModelRepository& repository, const Identity& identity) {
  v1::session::ModelList list;
  for (const auto& [name, versions] : repository.List(identity)) {
    for (const auto& [version, served] : versions) {
      v1::session::ModelList::Entry& entry = *list.add_entries();
      entry.set_name(name);
      entry.set_version(std::to_string(version));
      entry.set_ready(served.model != nullptr);
      entry.set_problem(served.problem);
    }
  }
  return list;
}

v1::CreateTaskResponse CreateTask(Client& client, const v1::CreateTaskRequest& request) {
  v1::CreateTaskResponse response;
  response.set_task(Raw(client.Hold(NewTask(client, request))));
  return response;
}

v1::ListOperatorsResponse ListOperators(Client& client, const v1::ListOperatorsRequest& request) {
  const auto model = client.Find<const Model>(Handle{request.model()});
  v1::ListOperatorsResponse response;
  for (const OperatorInfo& info : model->executables.front()->Operators()) {
    v1::Operator& message = *response.add_operators();
    message.set_name(info.name);
    message.set_type(info.type);
    ToMessage(info.parts[OperatorInfo::kInputs], *message.mutable_inputs());
    ToMessage(info.parts[OperatorInfo::kOutputs], *message.mutable_outputs());
    ToMessage(info.parts[OperatorInfo::kWeights], *message.mutable_weights());
    ToMessage(info.parts[OperatorInfo::kQuantisation], *message.mutable_quantisation());
  }
  return response;
}

v1::ProfileResponse Profile(Client& client, const v1::ProfileRequest& request) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  v1::ProfileResponse response;
  for (const OperatorTime& time : FindModelTask(client, request.task())->profile()) {
    v1::ProfileResponse::Step& step = *response.add_steps();
    step.set_name(time.name);
    step.set_type(time.type);
    step.set_start_us(Microseconds(time.start).count());
    step.set_duration_us(Microseconds(time.duration).count());
  }
  return response;
}

v1::DumpResponse Dump(Client& client, const v1::DumpRequest& request) {
  v1::DumpResponse response;
  AddTensors(FindModelTask(client, request.task())->TakeDump(), *response.mutable_tensors());
  return response;
}

v1::DeviceLoad ToMessage(const Load& load) {
  v1::DeviceLoad message;
  message.set_depth(load.depth);
  message.set_waiting(load.waiting);
  message.set_unfinished(load.unfinished);
  message.set_room(load.room());
  message.set_rate(load.rate());
  return message;
}

void AddTensors(std::vector<Tensor> tensors, Repeated<v1::Tensor>& to) {
  for (Tensor& tensor : tensors) {
    v1::Tensor& message = *to.Add();
    message.set_name(std::move(tensor.name));
    message.set_type(static_cast<v1::DataType>(tensor.type));
    message.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
    message.set_data(std::move(tensor.bytes));
  }
}

void AddDevices(Runtime& runtime, Repeated<v1::Device>& to) {
  for (size_t id = 0; id < runtime.devices().size(); ++id) {
    const DeviceInfo info = runtime.devices()[id]->info();
    v1::Device& message = *to.Add();
    message.set_name(info.name);
    message.set_engine(info.engine);
    message.set_cores(info.cores);
    message.set_current_mhz(info.current_mhz);
    message.set_max_mhz(info.max_mhz);
    message.set_memory_budget_bytes(info.memory_budget);
    message.set_memory_used_bytes(info.memory_used);
    *message.mutable_load() = ToMessage(runtime.scheduler().load(id));
  }
}

}  // namespace npud
