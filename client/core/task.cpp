#include "client/core/task.h"

#include <algorithm>

#include "proto/messages.h"

namespace npud::client {
namespace {

constexpr std::chrono::microseconds kShortJob(150);
constexpr size_t kStagingAlignment = 64;
constexpr size_t kMaxSpareStaging = 16;

uint64_t Create(Connection& connection, const v1::CreateTaskRequest& wish) {
  v1::local::Request request;
  *request.mutable_create_task() = wish;
  return connection.channel().Call(std::move(request)).response.task().task();
}

}  // namespace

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
  Wait();
  holds_slot_ = false;
  std::unique_ptr<Block> staging = std::move(staging_);
  JobRing::Ending ending = connection_->ring().Collect(ticket_);
  for (const CopyBack& copy : copy_backs_) std::copy(copy.from.begin(), copy.from.end(), copy.to);
  if (const auto task = task_.lock()) task->Ended(std::move(ending), std::move(staging));
}

Task::Task(const std::shared_ptr<Connection>& connection, const v1::CreateTaskRequest& request)
    : held_(connection, Create(*connection, request)) {}

Job Task::Start(const Memory& memory, std::span<Argument> arguments, size_t input_count,
                const JobOptions& options) {
  Job job;
  job.connection_ = held_.connection();
  job.task_ = weak_from_this();
  job.short_ = short_.load(std::memory_order_relaxed);
  JobRing& ring = job.connection_->ring();
  {
    const Lock lock(mutex_);
    request_.Clear();
    request_.set_task(held_.handle());
    Describe(memory, arguments, input_count, job);
    const Priority priority = options.priority.value_or(job.connection_->default_priority());
    request_.set_priority(static_cast<v1::Priority>(priority));
    request_.set_device(options.device);
    request_.set_asynchronous(options.asynchronous);
    request_.set_deadline_us(options.deadline_us);
    request_.set_profile(options.profile);
    for (const uint32_t wish : options.dump) request_.add_dump(wish);
    job.ticket_ = ring.Submit(request_);
    job.holds_slot_ = true;
  }
  if (options.asynchronous) {
    ring.Await(job.ticket_, ring::Phase::kAccepted, /*soon=*/true);
    if (ring.PhaseOf(job.ticket_) == ring::Phase::kRefused) job.Collect();
  }
  return job;
}

std::optional<Shape> Task::OutputShape(size_t index) const {
  v1::ForwardResponse response;
  const Lock lock(mutex_);
  if (!response.ParseFromString(shapes_) || index >= static_cast<size_t>(response.outputs_size()))
    return {};
  const auto& shape = response.outputs(static_cast<int>(index)).shape();
  return Shape(shape.begin(), shape.end());
}

v1::ProfileResponse Task::Profile() const {
  v1::local::Request request;
  request.mutable_profile()->set_task(held_.handle());
  return held_.connection()->channel().Call(std::move(request)).response.profile();
}

// Fills in the request's operands, by way of a staging block for those outside the pool.
void Task::Describe(const Memory& memory, std::span<Argument> arguments, size_t input_count,
                    Job& job) {
  uint64_t staging_size = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Argument& argument = arguments[i];
    v1::Tensor& tensor = i < input_count ? *request_.add_inputs() : *request_.add_outputs();
    tensor.set_type(static_cast<v1::DataType>(argument.type));
    for (const int64_t extent : argument.shape) tensor.add_shape(extent);
    if (argument.image) ToMessage(*argument.image, *tensor.mutable_image());
    Memory::Place place = memory.Locate(argument.buffer, *job.connection_);
    if (place.block == 0) {
      place = {0, staging_size, argument.buffer.size};
      staging_size += (argument.buffer.size / kStagingAlignment + 1) * kStagingAlignment;
    }
    place.CopyTo(tensor);
  }
  if (staging_size == 0) return;

  if (!spare_staging_.empty()) {
    job.staging_ = std::move(spare_staging_.back());
    spare_staging_.pop_back();
  }
  if (!job.staging_ || job.staging_->bytes().size() < staging_size) {
    job.staging_.reset();
    job.staging_ = Block::Allocate(job.connection_, staging_size);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    v1::Tensor& tensor = TensorAt(i);
    if (tensor.block() != 0) continue;
    tensor.set_block(job.staging_->held().handle());
    const Buffer& buffer = arguments[i].buffer;
    const auto staged = job.staging_->bytes().subspan(tensor.offset(), buffer.size);
    if (i < input_count || arguments[i].partly_written)
      std::copy_n(buffer.pointer, buffer.size, staged.begin());
    if (i >= input_count) job.copy_backs_.push_back({staged, buffer.pointer});
  }
}

v1::Tensor& Task::TensorAt(size_t index) {
  const int beyond = static_cast<int>(index) - request_.inputs_size();
  return beyond < 0 ? *request_.mutable_inputs(static_cast<int>(index))
                    : *request_.mutable_outputs(beyond);
}

void Task::Ended(JobRing::Ending ending, std::unique_ptr<Block> staging) {
  short_.store(ending.run_time < kShortJob, std::memory_order_relaxed);
  if (!staging && ending.shapes.empty()) return;
  const Lock lock(mutex_);
  shapes_ = std::move(ending.shapes);
  if (staging && spare_staging_.size() < kMaxSpareStaging)
    spare_staging_.push_back(std::move(staging));
}

}  // namespace npud::client
