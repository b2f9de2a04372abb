#include "client/npuctl/model_runner.h"

#include "client/core/core.h"
#include "proto/base/files.h"

namespace npud::npuctl {
namespace {

Data Zeros(const TensorInfo& info) {
  const std::optional<size_t> size =
      info.item_shape ? ByteSize(info.type, *info.item_shape) : std::nullopt;
  if (!size)
    throw Error(Code::kInvalidArgument, "input \"{}\" has a free shape; give a file for each input",
                info.name);
  return {info.type, *info.item_shape, {}, std::string(*size, '\0')};
}

}  // namespace

ModelRunner::ModelRunner(const RunOptions& options, bool default_to_zeros)
    : connection_(client::Core::Get().Connect()), device_(options.device) {
  std::ranges::transform(options.inputs, std::back_inserter(inputs_), ReadData);
  const Mapping file = MapFile(options.model);
  model_ = std::make_shared<client::Model>(
      connection_, client::Buffer{0, file.bytes().data(), file.bytes().size()});
  task_ = client::Task::Create(connection_, client::ModelTaskRequest(model_, 1));
  if (inputs_.empty() && default_to_zeros)
    std::ranges::transform(info().inputs, std::back_inserter(inputs_), Zeros);
  for (Data& input : inputs_) {
    const client::Buffer& buffer = buffers_.emplace_back(Allocate(input.bytes.size()));
    std::exchange(input.bytes, {}).copy(reinterpret_cast<char*>(buffer.pointer), buffer.size);
  }
}

v1::session::Finished ModelRunner::Run(bool profile) {
  v1::session::Request request;
  v1::ForwardRequest& job = *request.mutable_forward()->mutable_job();
  job.set_task(task_->transport()->task().handle());
  job.set_device(device_);
  job.set_priority(static_cast<v1::Priority>(connection_->default_priority()));
  job.set_profile(profile);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    v1::Tensor& tensor = *job.add_inputs();
    client::Buffer buffer = buffers_[i];
    const client::BlockTable::Range place =
        client::Core::Get().memory().Locate(buffer, *connection_);
    if (place.block != 0) {
      place.CopyTo(tensor);
    } else {
      tensor.set_data(buffer.pointer, buffer.size);
    }
    tensor.set_type(static_cast<v1::DataType>(inputs_[i].type));
    tensor.mutable_shape()->Add(inputs_[i].shape.begin(), inputs_[i].shape.end());
    if (inputs_[i].image) ToMessage(*inputs_[i].image, *tensor.mutable_image());
  }
  return std::move(*connection_->channel().Call(std::move(request)).response.mutable_finished());
}

v1::ProfileResponse ModelRunner::Profile() {
  Run(/*profile=*/true);
  return task_->Profile();
}

std::vector<client::Argument> ModelRunner::NewArguments(const v1::session::Finished& sample) {
  std::vector<client::Argument> arguments;
  arguments.reserve(inputs_.size() + sample.outputs().size());
  for (size_t i = 0; i < inputs_.size(); ++i)
    arguments.push_back({buffers_[i], false, inputs_[i].type, inputs_[i].shape, inputs_[i].image});
  for (size_t i = 0; const v1::Tensor& output : sample.outputs()) {
    const TensorInfo& packed = info().outputs.at(i++);
    std::span<const int64_t> shape(output.shape().data(), output.shape_size());
    if (packed.bounded) shape = *packed.item_shape;
    arguments.push_back(
        {Allocate(ByteSize(packed.type, shape).value()), false, packed.type, shape});
  }
  return arguments;
}

client::Buffer ModelRunner::Allocate(size_t size) {
  v1::session::Allocate allocation;
  allocation.set_size(std::max<size_t>(size, 1));
  client::Buffer buffer = client::Core::Get().memory().Allocate(connection_, allocation);
  buffer.size = size;
  return buffer;
}

}  // namespace npud::npuctl
