#include "client/core/transport/job_transport.h"

namespace npud::client {

std::optional<Shape> LatestShapes::Get(size_t index) const {
  const Lock lock(mutex_);
  return index < shapes_.size() ? std::optional(shapes_[index]) : std::nullopt;
}

void LatestShapes::Set(const Repeated<v1::Tensor>& outputs) {
  const Lock lock(mutex_);
  shapes_.clear();
  for (const v1::Tensor& output : outputs)
    shapes_.emplace_back(output.shape().begin(), output.shape().end());
}

void JobTransport::Describe(const Submission& submission, v1::ForwardRequest& request) const {
  const JobOptions& options = submission.options;
  if (options.device_connection != nullptr && options.device_connection != task_.connection().get())
    throw DeviceMemoryLost();
  request.Clear();
  request.set_task(task_.handle());
  request.set_priority(
      static_cast<v1::Priority>(options.priority.value_or(task_.connection()->default_priority())));
  request.set_device(options.device);
  request.set_asynchronous(options.asynchronous);
  request.set_deadline_us(options.deadline_us);
  request.set_profile(options.profile);
  for (const uint32_t selection : options.dump) request.add_dump(selection);
  request.set_stream(options.place.stream);
  request.set_position(options.place.position);
  request.set_after_stream(options.after.stream);
  request.set_after_position(options.after.position);
  if (options.elementwise != nullptr) *request.mutable_elementwise() = *options.elementwise;
  for (size_t i = 0; const Argument& argument : submission.arguments) {
    v1::Tensor& tensor =
        i++ < submission.input_count ? *request.add_inputs() : *request.add_outputs();
    tensor.set_type(static_cast<v1::DataType>(argument.type));
    for (const int64_t extent : argument.shape) tensor.add_shape(extent);
    if (argument.image) ToMessage(*argument.image, *tensor.mutable_image());
    if (argument.device_block != 0)
      BlockTable::Range{argument.device_block, argument.device_offset, argument.buffer.size}.CopyTo(
          tensor);
  }
}

v1::Tensor& JobTransport::TensorAt(v1::ForwardRequest& request, size_t index) {
  const int beyond = static_cast<int>(index) - request.inputs_size();
  return beyond < 0 ? *request.mutable_inputs(static_cast<int>(index))
                    : *request.mutable_outputs(beyond);
}

void CopyBack::From(std::span<const std::byte> result) const {
  const auto copy = [&](size_t offset, size_t size) {
    if (offset + size > std::min(result.size(), to.size()))
      throw Error(Code::kInternal, "a result does not fit its buffer");
    std::copy_n(result.data() + offset, size, to.data() + offset);
  };
  if (!image) return copy(0, result.size());
  const ImageLayout layout(*image);
  const size_t planes =
      layout.channels[0].plane == layout.channels[1].plane ? 1 : layout.channels.size();
  for (const ChannelLayout& channel : std::span(layout.channels).first(planes)) {
    for (int32_t row = 0; row < layout.height; ++row)
      copy(channel.plane + row * channel.row_pitch, layout.width * channel.step);
  }
}

}  // namespace npud::client
