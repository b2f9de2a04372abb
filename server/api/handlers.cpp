#include "server/api/handlers.h"

#include <boost/container/small_vector.hpp>

#include "proto/base/checks.h"

namespace npud {
namespace {

using OperandList = boost::container::small_vector<Operand, 4>;

Operand ToOperand(Client& client, const v1::Tensor& tensor) {
  return {
      .name = tensor.name(),
      .type = static_cast<DataType>(tensor.type()),
      .shape = {tensor.shape().data(), static_cast<size_t>(tensor.shape_size())},
      .image = tensor.has_image() ? std::optional(FromMessage(tensor.image())) : std::nullopt,
      .block = tensor.block() != 0 ? client.Find<Block>(Handle{tensor.block()}) : nullptr,
      .offset = tensor.offset(),
      .size = tensor.size(),
      .buffer = tensor.block() != 0 || tensor.has_size(),
  };
}

// Data that come with a request become a block, so that they are charged like any other.
Operand TakeInput(Client& client, Task& task, v1::Tensor& tensor) {
  Operand operand = ToOperand(client, tensor);
  if (operand.block) return operand;
  if (tensor.kept() == 0 || !tensor.data().empty()) {
    operand.block =
        client.runtime().pool().Adopt(std::move(*tensor.mutable_data()), client.identity());
  }
  if (tensor.kept() != 0) operand.block = task.Kept(tensor.kept(), std::move(operand.block));
  operand.offset = 0;
  operand.size = operand.block->bytes().size();
  return operand;
}

ElementwiseCall ToCall(Client& client, const v1::Elementwise& message) {
  const auto scalar = [](const v1::Elementwise::Scalar& s) {
    return elementwise::Scalar{s.real(), s.imaginary(), s.integer()};
  };
  return {static_cast<elementwise::Operator>(message.op()),
          static_cast<DataType>(message.arithmetic()),
          scalar(message.alpha()),
          scalar(message.operand()),
          {message.views().data(), static_cast<size_t>(message.views_size())},
          [&client](Handle handle) { return client.Find<Block>(handle); }};
}

std::shared_ptr<Task> NewTask(Client& client, const v1::CreateTaskRequest& request) {
  const auto& maximum = request.mat_mul();
  if (request.has_mat_mul())
    return NewMatMulTask({maximum.max_m(), maximum.max_n(), maximum.max_k()}, client.runtime().devices());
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

v1::LoadModelResponse LoadModel(ModelRepository& repository, Client& client, const ModelRepository::LoadRequest& request) {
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

std::shared_ptr<Job> MakeJob(Client& client, v1::ForwardRequest& request) {
  const std::shared_ptr<Task> task = client.Find<Task>(Handle{request.task()});
  if (static_cast<size_t>(std::max(request.inputs_size(), request.outputs_size())) > kMaxOperands) {
    throw Error(Code::kLimit, "a job may have at most {} inputs, and as many outputs", kMaxOperands);
  }
  OperandList inputs;
  OperandList outputs;
  inputs.reserve(request.inputs_size());
  uint64_t result_bytes = 0;
  for (v1::Tensor& tensor : *request.mutable_inputs())
    inputs.push_back(TakeInput(client, *task, tensor));
  for (const v1::Tensor& tensor : request.outputs()) {
    outputs.push_back(ToOperand(client, tensor));
    if (tensor.block() == 0) result_bytes += std::min(tensor.size(), kMaxResultBytes);
  }

  std::shared_ptr<Job> job = client.NewJob(ToPriority(request.priority()));
  job->device = request.device();
  job->place = {request.stream(), request.position()};
  job->after = {request.after_stream(), request.after_position()};
  job->may_wait = !request.asynchronous();
  job->deadline = DeadlineAfter(request.deadline_us());
  if (result_bytes > 0)
    job->charge = client.runtime().pool().Charge(result_bytes, client.identity());
  Call call{{inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, request.profile()};
  if (request.dump_size() > kMaxDumpedOperators) {
    throw Error(Code::kLimit, "a run can dump at most {} operators", kMaxDumpedOperators);
  }
  for (const uint32_t request : request.dump())
    call.dump.push_back({request >> OperatorInfo::kParts, request % (1U << OperatorInfo::kParts)});
  if (request.has_elementwise()) call.elementwise = ToCall(client, request.elementwise());
  job->work = task->Check(call);
  return job;
}

Time DeadlineAfter(uint64_t microseconds) {
  constexpr uint64_t kYear = uint64_t{365} * 24 * 3600 * 1'000'000;
  return microseconds == 0 || microseconds > kYear
             ? kNever
             : Clock::now() + std::chrono::microseconds(microseconds);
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
