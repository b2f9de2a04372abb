#include "client/core/model.h"

#include <unistd.h>

#include "client/core/core.h"
#include "proto/base/fingerprint.h"
#include "proto/tensor/model_checks.h"

namespace npud::client {

namespace {

Reply Load(Connection& connection, Buffer& bytes) {
  const BlockTable::Range place = Core::Get().memory().Locate(bytes, connection);
  Channel::Request request;
  if (!connection.remote()) {
    request.mutable_load_model()->set_fingerprint(Fingerprint({bytes.pointer, bytes.size}));
    Result<Reply> known = connection.channel().TryCall(request);
    if (known || known.error().code() != Code::kUnknownModel) return ValueOrThrow(std::move(known));
  }
  if (place.block == 0) return connection.Upload({bytes.pointer, bytes.size}, "");
  request.Clear();
  place.CopyTo(*request.mutable_load_model()->mutable_bytes());
  return connection.channel().Call(std::move(request));
}

}  // namespace

Model::Model(const std::shared_ptr<Connection>& connection, Buffer bytes) {
  CheckModelSize(static_cast<int64_t>(bytes.size));
  auto [live, reply] = WithReconnect(
      connection, [&](const auto& each) { return std::pair(each, Load(*each, bytes)); });
  info_ = FromMessage(reply.response.model().info());
  sha256_ = reply.response.model().sha256();
  const Lock lock(mutex_);
  Adopt(live, std::move(reply));
  size_ = bytes.size;
  if (!source_) copy_.assign(bytes.pointer, bytes.pointer + bytes.size);
}

uint64_t Model::HandleOn(const std::shared_ptr<Connection>& connection) {
  const Lock lock(mutex_);
  if (held_.connection() == connection) return held_.handle();
  std::vector<std::byte> read(copy_.empty() ? size_ : 0);
  if (!read.empty() && pread(source_.get(), read.data(), read.size(), 0) != std::ssize(read))
    read.clear();
  Adopt(connection, connection->Upload(copy_.empty() ? read : copy_, ""));
  return held_.handle();
}

void Model::Adopt(const std::shared_ptr<Connection>& connection, Reply reply) {
  DaemonHandle held(connection, reply.response.model().model());
  if (reply.response.model().sha256() != sha256_)
    throw Error(Code::kUnknownModel,
                "the copy of the model that was kept for a restart is damaged; load it again");
  held_ = std::move(held);
  if (reply.descriptors.empty()) return;
  if (RetainedFd source(std::move(reply.descriptors[0])); source) source_ = std::move(source);
}

const std::vector<OperatorInfo>& Model::operators() {
  {
    const Lock lock(mutex_);
    if (operators_) return *operators_;
  }
  const Reply reply = WithReconnect(Core::Get().Connect(), [this](const auto& live) {
    Channel::Request request;
    request.mutable_list_operators()->set_model(HandleOn(live));
    return live->channel().Call(std::move(request));
  });
  const Lock lock(mutex_);
  if (operators_) return *operators_;
  std::vector<OperatorInfo> operators;
  for (const v1::Operator& each : reply.response.operators().operators()) {
    operators.push_back({each.name(),
                         each.type(),
                         {FromMessage(each.inputs()), FromMessage(each.outputs()),
                          FromMessage(each.weights()), FromMessage(each.quantisation())}});
  }
  return operators_.emplace(std::move(operators));
}

Task::RequestBuilder ModelTaskRequest(std::shared_ptr<Model> model, int64_t batch) {
  return [model = std::move(model), batch](const std::shared_ptr<Connection>& connection) {
    v1::CreateTaskRequest request;
    request.set_model(model->HandleOn(connection));
    request.set_batch(batch);
    return request;
  };
}

ModelTask::ModelTask(std::shared_ptr<Model> model, int64_t batch)
    : model_(std::move(model)),
      batch_(batch),
      task_(Task::Create(Core::Get().Connect(), ModelTaskRequest(model_, batch))) {
  for (const auto* infos : {&model_->info().inputs, &model_->info().outputs}) {
    for (const TensorInfo& info : *infos) {
      Shape shape = info.item_shape.value();
      const size_t item_bytes = ByteSize(info.type, shape).value();
      if (info.batched() && batch > 1) shape.push_back(batch);
      ports_.push_back({item_bytes, ByteSize(info.type, shape).value_or(item_bytes)});
    }
  }
}

Submission ModelTask::Prepare(std::span<Argument> arguments, JobOptions options) const {
  // Ordinary memory is copied, so each argument is cut to the bytes that the daemon may use.
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (arguments[i].image) continue;
    size_t& size = arguments[i].buffer.size;
    const bool certain = batch_ <= model_->info().max_batch;
    const bool whole_batch = certain || size == ports_[i].batch_bytes;
    size = std::min<uint64_t>(size, whole_batch ? ports_[i].batch_bytes : ports_[i].item_bytes);
    arguments[i].partly_written = !certain && size > ports_[i].item_bytes;
  }
  options.profile = model_->profiling;
  return {arguments, model_->info().inputs.size(), options};
}

std::unique_ptr<JobFuture> ModelTask::Start(std::span<Argument> arguments,
                                            const JobOptions& options) {
  return task_->Start(Prepare(arguments, options));
}

void ModelTask::Run(std::span<Argument> arguments, JobOptions options) {
  std::shared_ptr<const DumpPlan> dump;
  {
    const Lock lock(mutex_);
    dump = dump_;
  }
  if (dump) options.dump = dump->selections;
  task_->Run(Prepare(arguments, options));
  if (!dump) return;
  v1::session::Request request;
  const std::shared_ptr<JobTransport> transport = task_->transport();
  request.mutable_dump()->set_task(transport->task().handle());
  dump->deliver(transport->task().connection()->channel().Call(std::move(request)).response.dump());
}

void ModelTask::SetDump(std::shared_ptr<const DumpPlan> plan) {
  const Lock lock(mutex_);
  dump_ = std::move(plan);
}

Shape ModelTask::OutputShape(size_t index) const {
  const std::vector<TensorInfo>& outputs = model_->info().outputs;
  if (index >= outputs.size())
    throw Error(Code::kInvalidArgument, "there is no output {}; the model has {}", index,
                outputs.size());
  return task_->OutputShape(index).value_or(*outputs[index].item_shape);
}

}  // namespace npud::client
