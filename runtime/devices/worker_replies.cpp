#include "runtime/devices/worker_replies.h"

#include <algorithm>

#include "proto/base/limits.h"
#include "proto/model_format/packing.h"
#include "proto/tensor/model_checks.h"

namespace npud {
namespace {

using worker::Reply;

constexpr size_t kMaxLabelBytes = 64;
constexpr size_t kMaxLabels = 256;
// Parsing takes many times as much memory as the message.
constexpr uint64_t kMaxMessageBytes = 32U << 20U;

void Require(bool holds) {
  if (!holds) throw Error(Code::kRunFailed, "the model's worker gave a malformed reply");
}

// Other codes would mislead a client, for instance into believing that the daemon has gone.
Code ToCode(uint32_t number) {
  constexpr std::array kAllowed = {
      Code::kInvalidArgument, Code::kInputMismatch,  Code::kOutputMismatch, Code::kUnknownDevice,
      Code::kModelSize,       Code::kModelMalformed, Code::kModelUnusable,  Code::kUnsupportedType,
      Code::kUnsupported,     Code::kOutOfMemory,    Code::kLimit,          Code::kUnknownFormat};
  return std::ranges::contains(kAllowed, Code{number}) ? Code{number} : Code::kRunFailed;
}

std::vector<std::string> ToLabels(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  std::vector<std::string> labels;
  for (const std::string& text : texts) {
    if (labels.size() < kMaxLabels) labels.push_back(Printable(text, kMaxLabelBytes));
  }
  return labels;
}

Shape ToShape(const Reply::Dimensions& message) {
  if (std::cmp_greater(message.dims_size(), kMaxRank))
    throw Error(Code::kUnsupported, "the model has a tensor of more than {} dimensions", kMaxRank);
  Shape shape(message.dims().begin(), message.dims().end());
  for (int64_t& extent : shape) extent = std::max(extent, kFreeDimension);
  return shape;
}

std::vector<TensorInfo> ToInfos(const Reply::Tensors& messages) {
  std::vector<TensorInfo> infos;
  for (const Reply::Tensor& message : messages.tensors()) {
    TensorInfo& info = infos.emplace_back(message.name(), DataType{message.type()});
    if (message.has_shape()) info.shape = ToShape(message.shape());
    if (message.has_item_shape()) info.item_shape = ToShape(message.item_shape());
    info.takes_image = message.takes_image();
    info.scale = message.scale();
    info.zero_point = message.zero_point();
  }
  return infos;
}

// Takes the result's bytes from the front of `data`. If it has none, its place had them.
Tensor TakeResult(const Reply::Tensor& message, const std::string& name, bool with_bytes,
                  std::span<const std::byte>& data) {
  Tensor result{name, DataType{message.type()}, ToShape(message.shape())};
  const std::optional<size_t> size =
      TraitsOf(result.type).bits == 0 ? 0 : ByteSize(result.type, result.shape);
  Require(size && message.size() == (with_bytes ? *size : 0) && message.size() <= data.size());
  result.bytes.assign(reinterpret_cast<const char*>(data.data()), message.size());
  data = data.subspan(message.size());
  return result;
}

}  // namespace

void ParseReply(std::span<const std::byte> bytes, uint64_t message_size, Reply& reply) {
  Require(message_size <= std::min<uint64_t>(bytes.size(), kMaxMessageBytes));
  // The worker may change the bytes while they are read.
  const std::string copy(reinterpret_cast<const char*>(bytes.data()), message_size);
  Require(reply.ParseFromString(copy));
  if (reply.has_error()) throw Error(ToCode(reply.error()), Printable(reply.message()));
}

DeviceInfo ReadDevice(const Reply& reply) {
  const Reply::Device& device = reply.device();
  return {.name = Printable(device.name(), kMaxLabelBytes),
          .engine = Printable(device.engine()),
          .current_mhz = device.current_mhz(),
          .max_mhz = device.max_mhz(),
          .memory_budget = device.memory_budget()};
}

std::vector<std::string> ReadSandboxLayers(const Reply& reply) {
  return ToLabels(reply.sandbox_layers());
}

ModelDescription ReadModel(const Reply& reply) {
  const Reply::Model& model = reply.model();
  ModelInfo info{Printable(model.name(), kMaxLabelBytes),
                 Printable(model.producer(), kMaxLabelBytes), ToInfos(model.inputs()),
                 ToInfos(model.outputs())};
  CheckInputsAndOutputs(info);
  for (TensorInfo& input : info.inputs) input.item_shape = WithOneItem(input);
  // The daemon sizes its own buffers by the packing, so it checks that against the shapes itself.
  if (!model.packing().empty()) Apply(ParsePacking(model.packing()), info);
  Require(!info.merge || !info.inputs.empty());
  for (int i = 0; TensorInfo& output : info.outputs) {
    const std::optional<Shape>& item = output.item_shape;
    output.bounded = model.outputs().tensors(i++).bounded();
    Require(item ? IsFixed(item) && (!output.shape || Fits(*item, *output.shape))
                 : !output.bounded);
    Require(!info.merge || (output.batched() && item && !output.bounded));
    Require(!output.takes_image);
  }
  return {std::move(info), ToLabels(model.fallbacks())};
}

std::vector<OperatorInfo> ReadOperators(const Reply& reply) {
  std::vector<OperatorInfo> operators;
  for (const Reply::Operator& message : reply.operators()) {
    OperatorInfo& info =
        operators.emplace_back(Printable(message.name()), Printable(message.type()));
    Require(std::cmp_equal(message.parts_size(), info.parts.size()));
    std::ranges::transform(message.parts(), info.parts.begin(), ToInfos);
  }
  return operators;
}

std::vector<OperatorTime> ReadProfile(const Reply& reply) {
  std::vector<OperatorTime> times;
  for (const Reply::Operator& message : reply.operators()) {
    times.push_back({Printable(message.name()), Printable(message.type()),
                     std::chrono::nanoseconds(message.start_ns()),
                     std::chrono::nanoseconds(message.duration_ns())});
  }
  return times;
}

std::vector<Tensor> ReadResults(const Reply& reply, std::span<const std::byte> data,
                                const ModelInfo& model, std::span<const TensorView> outputs) {
  const auto has_place = [](const TensorView& output) {
    return output.type != DataType::kUndefined;
  };
  if (!outputs.empty() && std::ranges::all_of(outputs, has_place)) return {};
  Require(std::cmp_equal(reply.results_size(), model.outputs.size()));
  std::vector<Tensor> results;
  for (const Reply::Tensor& message : reply.results()) {
    const size_t i = results.size();
    results.push_back(TakeResult(message, model.outputs[i].name,
                                 outputs.empty() || !has_place(outputs[i]), data));
    Require(results[i].type == model.outputs[i].type);
  }
  return results;
}

std::vector<Tensor> ReadDump(const Reply& reply, std::span<const std::byte> data,
                             const std::vector<std::string>& names) {
  Require(std::cmp_equal(reply.results_size(), names.size()));
  std::vector<Tensor> results;
  for (const Reply::Tensor& message : reply.results())
    results.push_back(
        TakeResult(message, Printable(names[results.size()]), /*with_bytes=*/true, data));
  return results;
}

}  // namespace npud
