#include "client/core/model.h"

#include "proto/messages.h"

namespace npud::client {
namespace {

std::shared_ptr<Task> NewTask(const Model& model, int64_t batch) {
  v1::CreateTaskRequest request;
  request.set_model(model.held().handle());
  request.set_batch(batch);
  return std::make_shared<Task>(model.held().connection(), request);
}

}  // namespace

std::shared_ptr<Model> Model::Load(const std::shared_ptr<Connection>& connection,
                                   const Memory& memory, Buffer bytes) {
  CheckModelSize(static_cast<int64_t>(bytes.size));
  v1::local::Request request;
  const Memory::Place place = memory.Locate(bytes, *connection);
  place.CopyTo(*request.mutable_load_model()->mutable_bytes());
  Descriptor file;
  std::vector<int> descriptors;
  if (place.block == 0) {
    file = CreateMemoryFile("npud-model", bytes.size);
    WriteAll(file.get(), {bytes.pointer, bytes.size}, "copy the model");
    descriptors.push_back(file.get());
  }
  const Reply reply = connection->channel().Call(std::move(request), std::move(descriptors));
  return std::make_shared<Model>(connection, reply.response.model());
}

Model::Model(const std::shared_ptr<Connection>& connection, const v1::LoadModelResponse& response)
    : held_(connection, response.model()), info_(FromMessage(response.info())) {}

const std::vector<OperatorInfo>& Model::operators() {
  const Lock lock(mutex_);
  if (operators_) return *operators_;
  v1::local::Request request;
  request.mutable_list_operators()->set_model(held_.handle());
  const Reply reply = held_.connection()->channel().Call(std::move(request));
  std::vector<OperatorInfo> operators;
  for (const v1::Operator& each : reply.response.operators().operators()) {
    operators.push_back({each.name(),
                         each.type(),
                         {FromMessage(each.inputs()), FromMessage(each.outputs()),
                          FromMessage(each.weights()), FromMessage(each.quantisation())}});
  }
  return operators_.emplace(std::move(operators));
}

ModelTask::ModelTask(std::shared_ptr<Model> model, int64_t batch)
    : model_(std::move(model)), batch_(batch), task_(NewTask(*model_, batch)) {
  for (const auto* infos : {&model_->info().inputs, &model_->info().outputs}) {
    for (const TensorInfo& info : *infos) {
      Shape shape = info.item_shape.value();
      const size_t item_bytes = ByteSize(info.type, shape).value();
      if (info.batched() && batch > 1) shape.push_back(batch);
      ports_.push_back({item_bytes, ByteSize(info.type, shape).value_or(item_bytes)});
    }
  }
}

Job ModelTask::Start(const Memory& memory, std::span<Argument> arguments, JobOptions options) {
  // Keep to the bytes that the daemon may use, since ordinary memory is copied.
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (arguments[i].image) continue;
    size_t& size = arguments[i].buffer.size;
    const bool certain = batch_ <= model_->info().max_batch;
    const bool whole_batch = certain || size == ports_[i].batch_bytes;
    size = std::min<uint64_t>(size, whole_batch ? ports_[i].batch_bytes : ports_[i].item_bytes);
    arguments[i].partly_written = !certain && size > ports_[i].item_bytes;
  }
  options.profile = model_->profiling;
  return task_->Start(memory, arguments, model_->info().inputs.size(), options);
}

void ModelTask::Run(const Memory& memory, std::span<Argument> arguments, JobOptions options) {
  std::shared_ptr<const DumpPlan> dump;
  {
    const Lock lock(mutex_);
    dump = dump_;
  }
  if (dump) options.dump = dump->wishes;
  Start(memory, arguments, options).Collect();
  if (!dump) return;
  v1::local::Request request;
  request.mutable_dump()->set_task(task_->held().handle());
  dump->deliver(task_->held().connection()->channel().Call(std::move(request)).response.dump());
}

void ModelTask::SetDump(std::shared_ptr<const DumpPlan> plan) {
  const Lock lock(mutex_);
  dump_ = std::move(plan);
}

Shape ModelTask::OutputShape(size_t index) const {
  const std::vector<TensorInfo>& outputs = model_->info().outputs;
  if (index >= outputs.size())
    throw Error(Code::kInvalidArgument, "there is no output ", index, "; the model has ",
                outputs.size());
  return task_->OutputShape(index).value_or(*outputs[index].item_shape);
}

}  // namespace npud::client
