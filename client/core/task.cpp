#include "client/core/task.h"

#include <algorithm>

namespace npud::client {
namespace {

constexpr std::chrono::microseconds kShortJob(150);
constexpr size_t kStagingAlignment = 64;
constexpr size_t kMaxSpareStaging = 16;

std::vector<TensorInfo> FixedInfos(
    const google::protobuf::RepeatedPtrField<v1::TensorInfo>& messages, std::string_view kind) {
  std::vector<TensorInfo> infos;
  for (const v1::TensorInfo& message : messages) {
    TensorInfo& info =
        infos.emplace_back(TensorInfo{message.name(), static_cast<DataType>(message.type())});
    const auto& dims = message.shape().dims();
    if (message.has_shape()) info.shape.emplace(dims.begin(), dims.end());
    if (!message.has_item_shape()) {
      throw Error(Code::kUnsupported, kind, " \"", info.name, "\" has a free dimension (",
                  info.shape ? ShapeText(*info.shape) : "any rank", "), and this API needs fixed ",
                  "sizes; export the model with a fixed shape, or run it through gRPC");
    }
    info.item_shape.emplace(message.item_shape().dims().begin(), message.item_shape().dims().end());
    if (ByteSize(info.type, *info.item_shape).value_or(SIZE_MAX) >= UINT32_MAX) {
      throw Error(Code::kUnsupported, kind, " \"", info.name, "\" (", ShapeText(*info.item_shape),
                  ") is too large for this API, whose buffers end at 4 GiB");
    }
  }
  return infos;
}

Held CreateTask(const Model& model, int64_t batch) {
  v1::local::Request request;
  request.mutable_create_task()->set_model(model.held().handle());
  request.mutable_create_task()->set_batch(batch);
  const auto& connection = model.held().connection();
  return {connection, connection->channel().Call(std::move(request)).response.task().task()};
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
    : held_(connection, response.model()),
      info_{response.info().name(), response.info().producer(),
            FixedInfos(response.info().inputs(), "input"),
            FixedInfos(response.info().outputs(), "output")} {}

Job::~Job() {
  if (connection_ && holds_slot_) connection_->ring().Abandon(ticket_);
}

bool Job::ended() const {
  if (connection_->ring().PhaseOf(ticket_) >= ring::Phase::kRefused) return true;
  if (!connection_->channel().alive()) throw connection_->channel().Lost();
  return false;
}

void Job::Wait() const { connection_->ring().Await(ticket_, ring::Phase::kRefused, short_); }

void Job::Collect() {
  holds_slot_ = false;
  std::unique_ptr<Block> staging = std::move(staging_);
  const std::chrono::microseconds run_time = connection_->ring().Collect(ticket_);
  for (const CopyBack& copy : copy_backs_) std::copy(copy.from.begin(), copy.from.end(), copy.to);
  if (const auto task = task_.lock()) task->Ended(run_time, std::move(staging));
}

Task::Task(const Model& model, int64_t batch)
    : held_(CreateTask(model, batch)), input_count_(model.info().inputs.size()) {
  for (const auto* infos : {&model.info().inputs, &model.info().outputs}) {
    for (const TensorInfo& info : *infos) {
      Shape shape = *info.item_shape;
      const size_t item_bytes = *ByteSize(info.type, shape);
      if (info.batched() && batch > 1) shape.push_back(batch);
      ports_.push_back({item_bytes, ByteSize(info.type, shape).value_or(item_bytes)});
      (ports_.size() <= input_count_ ? request_.mutable_inputs() : request_.mutable_outputs())
          ->Add();
    }
  }
  request_.set_task(held_.handle());
}

Job Task::Start(const Memory& memory, std::span<Buffer> buffers, const JobOptions& options) {
  Job job;
  job.connection_ = held_.connection();
  job.task_ = weak_from_this();
  job.short_ = short_.load(std::memory_order_relaxed);
  JobRing& ring = job.connection_->ring();
  {
    const Lock lock(mutex_);
    Describe(memory, buffers, job);
    const Priority priority = options.priority.value_or(job.connection_->default_priority());
    request_.set_priority(static_cast<v1::Priority>(priority));
    request_.set_device(options.device);
    request_.set_asynchronous(options.asynchronous);
    request_.set_deadline_us(options.deadline_us);
    job.ticket_ = ring.Submit(request_);
    job.holds_slot_ = true;
  }
  if (options.asynchronous) {
    ring.Await(job.ticket_, ring::Phase::kAccepted, /*soon=*/true);
    if (ring.PhaseOf(job.ticket_) == ring::Phase::kRefused) job.Collect();
  }
  return job;
}

// Fills in the request's operands, by way of a staging block for those outside the pool.
void Task::Describe(const Memory& memory, std::span<Buffer> buffers, Job& job) {
  const auto tensor_at = [&](size_t port) NPUD_REQUIRES(mutex_) -> v1::Tensor& {
    return port < input_count_ ? *request_.mutable_inputs(static_cast<int>(port))
                               : *request_.mutable_outputs(static_cast<int>(port - input_count_));
  };

  uint64_t staging_size = 0;
  for (size_t port = 0; port < ports_.size(); ++port) {
    Buffer& buffer = buffers[port];
    // The daemon will use the whole of a buffer that holds the batch, and one item of any other.
    if (buffer.size != ports_[port].batch_bytes)
      buffer.size = std::min(buffer.size, ports_[port].item_bytes);
    Memory::Place place = memory.Locate(buffer, *job.connection_);
    if (place.block == 0) {
      place = {0, staging_size, buffer.size};
      staging_size += (buffer.size / kStagingAlignment + 1) * kStagingAlignment;
    }
    place.CopyTo(tensor_at(port));
  }
  if (staging_size == 0) return;

  if (!spare_staging_.empty()) {
    job.staging_ = std::move(spare_staging_.back());
    spare_staging_.pop_back();
  }
  if (!job.staging_ || job.staging_->bytes().size() < staging_size) {
    job.staging_.reset();
    v1::local::Allocate wish;
    wish.set_size(staging_size);
    job.staging_ = Block::Allocate(job.connection_, wish);
  }
  for (size_t port = 0; port < ports_.size(); ++port) {
    v1::Tensor& tensor = tensor_at(port);
    if (tensor.block() != 0) continue;
    tensor.set_block(job.staging_->held().handle());
    const Buffer& buffer = buffers[port];
    const auto staged = job.staging_->bytes().subspan(tensor.offset(), buffer.size);
    // If another buffer does not hold the batch, all but an output's first item stays as it is.
    const bool output = port >= input_count_;
    if (!output || buffer.size > ports_[port].item_bytes)
      std::copy_n(buffer.pointer, buffer.size, staged.begin());
    if (output) job.copy_backs_.push_back({staged, buffer.pointer});
  }
}

void Task::Ended(std::chrono::microseconds run_time, std::unique_ptr<Block> staging) {
  short_.store(run_time < kShortJob, std::memory_order_relaxed);
  if (!staging) return;
  const Lock lock(mutex_);
  if (spare_staging_.size() < kMaxSpareStaging) spare_staging_.push_back(std::move(staging));
}

}  // namespace npud::client
