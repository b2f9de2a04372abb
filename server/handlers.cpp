#include "server/handlers.h"

#include <unistd.h>

#include <boost/container/small_vector.hpp>

#include "proto/core/checks.h"
#include "runtime/machine.h"

namespace npud {
namespace {

using Operands = boost::container::small_vector<Operand, 4>;

Operands ToOperands(Client& client, const google::protobuf::RepeatedPtrField<v1::Tensor>& tensors) {
  if (static_cast<size_t>(tensors.size()) > kMaxOperands) {
    throw Error(Code::kLimit, "a job may have at most ", kMaxOperands,
                " inputs, and as many outputs");
  }
  Operands operands;
  for (const v1::Tensor& tensor : tensors) {
    operands.push_back({
        .name = tensor.name(),
        .type = static_cast<DataType>(tensor.type()),
        .shape = {tensor.shape().data(), static_cast<size_t>(tensor.shape_size())},
        .block = tensor.block() != 0 ? client.Find<Block>(Handle{tensor.block()}) : nullptr,
        .offset = tensor.offset(),
        .size = tensor.size(),
        .data = tensor.data(),
    });
  }
  return operands;
}

void AddInfos(const std::vector<TensorInfo>& infos,
              google::protobuf::RepeatedPtrField<v1::TensorInfo>& to) {
  for (const TensorInfo& info : infos) {
    v1::TensorInfo& message = *to.Add();
    message.set_name(info.name);
    message.set_type(static_cast<v1::DataType>(info.type));
    if (const auto& shape = info.shape) {
      message.mutable_shape()->mutable_dims()->Add(shape->begin(), shape->end());
    }
    if (const auto& shape = info.item_shape) {
      message.mutable_item_shape()->mutable_dims()->Add(shape->begin(), shape->end());
    }
  }
}

void Describe(const Client& client, v1::local::Status::Client& message) {
  const Client::Holdings holdings = client.holdings();
  const Duration device_time(client.account().device_time.load());
  message.set_name(client.name());
  message.set_pid(client.pid());
  message.set_uid(client.identity()->uid);
  message.set_weight(client.identity()->weight);
  message.set_high_priority(client.identity()->high_priority);
  message.set_blocks(holdings.count<Block>());
  message.set_block_bytes(holdings.block_bytes);
  message.set_models(holdings.count<const Model>());
  message.set_tasks(holdings.count<Task>());
  message.set_jobs(client.account().jobs);
  message.set_device_seconds(std::chrono::duration<double>(device_time).count());
}

}  // namespace

v1::LoadModelResponse LoadModel(Client& client, std::span<const std::byte> bytes) {
  const auto model = client.runtime().models().Load(bytes, client.closing());
  v1::LoadModelResponse response;
  v1::ModelInfo& info = *response.mutable_info();
  info.set_name(model->info().name);
  info.set_producer(model->info().producer);
  AddInfos(model->info().inputs, *info.mutable_inputs());
  AddInfos(model->info().outputs, *info.mutable_outputs());
  response.set_model(Raw(client.Hold(model)));
  return response;
}

v1::CreateTaskResponse CreateTask(Client& client, const v1::CreateTaskRequest& request) {
  const auto task = std::make_shared<Task>();
  task->model = client.Find<const Model>(Handle{request.model()});
  task->batch = request.batch();
  v1::CreateTaskResponse response;
  response.set_task(Raw(client.Hold(task)));
  return response;
}

std::shared_ptr<Job> MakeJob(Client& client, const v1::ForwardRequest& request,
                             Forward::Results results) {
  std::shared_ptr<Task> task = client.Find<Task>(Handle{request.task()});
  Operands inputs = ToOperands(client, request.inputs());
  Operands outputs = ToOperands(client, request.outputs());

  std::shared_ptr<Job> job = client.NewJob(CheckPriority(request.priority()));
  job->device = request.device();
  job->may_wait = !request.asynchronous();
  constexpr uint64_t kYearInMicroseconds = uint64_t{365} * 24 * 3600 * 1'000'000;
  if (request.deadline_us() != 0 && request.deadline_us() < kYearInMicroseconds) {
    job->deadline = Clock::now() + std::chrono::microseconds(request.deadline_us());
  }
  job->work =
      std::make_unique<Forward>(std::move(task), std::span(inputs.data(), inputs.size()),
                                std::span(outputs.data(), outputs.size()), std::move(results));
  return job;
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

void AddTensors(std::vector<Tensor> tensors, google::protobuf::RepeatedPtrField<v1::Tensor>& to) {
  for (Tensor& tensor : tensors) {
    v1::Tensor& message = *to.Add();
    message.set_name(std::move(tensor.name));
    message.set_type(static_cast<v1::DataType>(tensor.type));
    message.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
    message.set_data(std::move(tensor.bytes));
  }
}

void AddDevices(Runtime& runtime, google::protobuf::RepeatedPtrField<v1::local::Device>& to) {
  for (size_t id = 0; id < runtime.devices().size(); ++id) {
    const DeviceInfo info = runtime.devices()[id]->info();
    v1::local::Device& message = *to.Add();
    message.set_name(info.name);
    message.set_engine(info.engine);
    message.set_cores(info.cores);
    message.set_current_mhz(info.current_mhz);
    message.set_max_mhz(info.max_mhz);
    *message.mutable_load() = ToMessage(runtime.scheduler().load(id));
  }
}

v1::local::Status GetStatus(Runtime& runtime, const Identity& asker) {
  v1::local::Status status;
  status.set_version(NPUD_VERSION);
  status.set_full_preemption(MayRaiseThreads());
  const Pool::Usage usage = runtime.pool().usage();
  status.mutable_pool()->set_base(Pool::kBase);
  status.mutable_pool()->set_size_bytes(usage.size);
  status.mutable_pool()->set_used_bytes(usage.used);
  status.mutable_pool()->set_blocks(usage.blocks);
  AddDevices(runtime, *status.mutable_devices());

  const bool sees_all = asker.uid == 0 || asker.uid == geteuid();
  for (const ModelStore::Entry& entry : runtime.models().List()) {
    v1::local::Status::Model& model = *status.add_models();
    model.set_size_bytes(entry.size);
    if (!sees_all) continue;
    model.set_sha256(entry.sha256);
    model.set_name(entry.name);
  }
  for (const auto& client : runtime.clients()) {
    if (sees_all || client->identity()->uid == asker.uid) Describe(*client, *status.add_clients());
  }
  return status;
}

}  // namespace npud
