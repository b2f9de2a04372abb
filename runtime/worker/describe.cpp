#include "runtime/worker/describe.h"

namespace npud::worker {
namespace {

void Describe(const Shape& shape, Reply::Dimensions& message) {
  message.mutable_dims()->Add(shape.begin(), shape.end());
}

void Describe(const std::vector<TensorInfo>& infos, Reply::Tensors& messages) {
  for (const TensorInfo& info : infos) {
    Reply::Tensor& message = *messages.add_tensors();
    message.set_name(info.name);
    message.set_type(std::to_underlying(info.type));
    if (info.shape) Describe(*info.shape, *message.mutable_shape());
    if (info.item_shape) Describe(*info.item_shape, *message.mutable_item_shape());
    message.set_bounded(info.bounded);
    message.set_takes_image(info.takes_image);
    message.set_scale(info.scale);
    message.set_zero_point(info.zero_point);
  }
}

}  // namespace

void Describe(const DeviceInfo& info, Reply::Device& message) {
  message.set_name(info.name);
  message.set_engine(info.engine);
  message.set_current_mhz(info.current_mhz);
  message.set_max_mhz(info.max_mhz);
  message.set_memory_budget(info.memory_budget);
}

void Describe(const Executable& executable, Reply::Model& message) {
  const ModelInfo& info = executable.info();
  message.set_name(info.name);
  message.set_producer(info.producer);
  Describe(info.inputs, *message.mutable_inputs());
  Describe(info.outputs, *message.mutable_outputs());
  message.set_packing(executable.PackingJson());
  for (const std::string& type : executable.Fallbacks()) message.add_fallbacks(type);
}

void Describe(const OperatorInfo& info, Reply::Operator& message) {
  message.set_name(info.name);
  message.set_type(info.type);
  for (const std::vector<TensorInfo>& part : info.parts) Describe(part, *message.add_parts());
}

void Describe(const OperatorTime& time, Reply::Operator& message) {
  message.set_name(time.name);
  message.set_type(time.type);
  message.set_start_ns(std::chrono::nanoseconds(time.start).count());
  message.set_duration_ns(std::chrono::nanoseconds(time.duration).count());
}

void Describe(const Tensor& result, Reply::Tensor& message) {
  message.set_type(std::to_underlying(result.type));
  Describe(result.shape, *message.mutable_shape());
  message.set_size(result.bytes.size());
}

}  // namespace npud::worker
