// npuctl run and npuctl profile.

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "client/core/core.h"
#include "client/npuctl/commands.h"
#include "client/npuctl/data_files.h"
#include "proto/core/files.h"
#include "proto/messages.h"

namespace npud::npuctl {
namespace {

// A model in the daemon, with its inputs in place.
class Runner {
 public:
  Runner(const RunOptions& options, bool zeros_will_do)
      : connection_(client::Core::Get().Connect()) {
    std::vector<Data> inputs;
    std::transform(options.inputs.begin(), options.inputs.end(), std::back_inserter(inputs),
                   ReadData);
    const Mapping file = MapFile(options.model);
    const auto model = std::make_shared<client::Model>(
        connection_, client::Buffer{0, file.bytes().data(), file.bytes().size()});
    task_.emplace(connection_, client::RecipeFor(model, 1));

    if (inputs.empty() && zeros_will_do)
      std::transform(model->info().inputs.begin(), model->info().inputs.end(),
                     std::back_inserter(inputs), Zeros);
    forward_.set_task(task_->courier()->task().handle());
    forward_.set_device(options.device);
    forward_.set_priority(static_cast<v1::Priority>(connection_->default_priority()));
    for (const Data& input : inputs) Add(input);
  }

  v1::session::Finished Run(bool profile) {
    v1::session::Request request;
    *request.mutable_forward()->mutable_job() = forward_;
    request.mutable_forward()->mutable_job()->set_profile(profile);
    return connection_->channel().Call(std::move(request)).response.finished();
  }

  v1::ProfileResponse Profile() {
    Run(/*profile=*/true);
    return task_->Profile();
  }

 private:
  static Data Zeros(const TensorInfo& info) {
    const std::optional<size_t> size =
        info.item_shape ? ByteSize(info.type, *info.item_shape) : std::nullopt;
    if (!size)
      throw Error(Code::kInvalidArgument, "input \"", info.name,
                  "\" has a free shape; give a file for each input");
    return {info.type, *info.item_shape, {}, std::string(*size, '\0')};
  }

  void Add(const Data& input) {
    v1::Tensor& tensor = *forward_.add_inputs();
    if (connection_->remote()) {
      tensor.set_data(input.bytes);
    } else {
      const auto& block = blocks_.emplace_back(
          client::Block::Allocate(connection_, std::max<size_t>(input.bytes.size(), 1)));
      std::memcpy(block->bytes().data(), input.bytes.data(), input.bytes.size());
      client::Memory::Place{block->held().handle(), 0, input.bytes.size()}.CopyTo(tensor);
    }
    tensor.set_type(static_cast<v1::DataType>(input.type));
    tensor.mutable_shape()->Add(input.shape.begin(), input.shape.end());
    if (input.image) ToMessage(*input.image, *tensor.mutable_image());
  }

  std::shared_ptr<client::Connection> connection_;
  std::optional<client::Task> task_;
  std::vector<std::unique_ptr<client::Block>> blocks_;
  v1::ForwardRequest forward_;
};

// A short tensor in full; of a long one, the largest values and their flat positions.
template <typename T>
std::string Summary(const std::string& bytes) {
  constexpr size_t kShort = 24;
  constexpr ptrdiff_t kLargest = 5;
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
  if (values.size() <= kShort) return fmt::format(": {}", fmt::join(values, " "));
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t i) {
    return std::tuple(std::isnan(values[i]), std::isnan(values[i]) ? T{} : values[i], ~i);
  };
  std::partial_sort(order.begin(), order.begin() + kLargest, order.end(),
                    [&](size_t a, size_t b) { return rank(a) > rank(b); });
  std::string text = ", largest:";
  for (const size_t index : std::span(order).first(kLargest))
    text += fmt::format(" [{}] {}", index, values[index]);
  return text;
}

std::string Summary(const Data& tensor) {
  switch (tensor.type) {
    // clang-format off
    case DataType::kFloat32: return Summary<float>(tensor.bytes);
    case DataType::kFloat64: return Summary<double>(tensor.bytes);
    case DataType::kInt8:    return Summary<int8_t>(tensor.bytes);
    case DataType::kBool:
    case DataType::kUint8:   return Summary<uint8_t>(tensor.bytes);
    case DataType::kInt32:   return Summary<int32_t>(tensor.bytes);
    case DataType::kInt64:   return Summary<int64_t>(tensor.bytes);
    default:                 return ": see --save";
      // clang-format on
  }
}

// In Chrome's trace event format.
std::string Trace(const v1::ProfileResponse& profile) {
  nlohmann::json events = nlohmann::json::array();
  for (const auto& step : profile.steps()) {
    events.push_back({{"name", step.name()},
                      {"cat", step.type()},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", step.start_us()},
                      {"dur", step.duration_us()}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump() + "\n";
}

}  // namespace

std::string Run(const RunOptions& options) {
  const v1::session::Finished response =
      Runner(options, /*zeros_will_do=*/false).Run(/*profile=*/false);
  const std::filesystem::path folder = options.save;
  if (!folder.empty()) std::filesystem::create_directories(folder);
  std::string text;
  for (int i = 0; const v1::Tensor& output : response.outputs()) {
    const Data tensor{static_cast<DataType>(output.type()),
                      {output.shape().begin(), output.shape().end()},
                      {},
                      output.data()};
    text += fmt::format("{} {} {}{}\n", output.name(), TraitsOf(tensor.type).name,
                        ShapeText(tensor.shape), Summary(tensor));
    if (!folder.empty()) WriteNpy(folder / Text(i++, ".npy"), tensor);
  }
  return text;
}

std::string Profile(const RunOptions& options) {
  v1::ProfileResponse profile = Runner(options, /*zeros_will_do=*/true).Profile();
  if (!options.trace.empty()) WriteFile(options.trace, Trace(profile));
  auto& steps = *profile.mutable_steps();
  std::stable_sort(steps.pointer_begin(), steps.pointer_end(),
                   [](auto* a, auto* b) { return a->duration_us() > b->duration_us(); });
  double total = 0;
  for (const auto& step : steps) total += step.duration_us();

  std::string text = fmt::format("{:>9}  {:>6}  {}\n", "MS", "SHARE", "OPERATOR");
  for (const auto& step : steps) {
    text += fmt::format("{:9.3f}  {:5.1f}%  {}\n", step.duration_us() / 1000,
                        100 * step.duration_us() / std::max(total, 1.0), step.name());
  }
  return text + fmt::format("{:9.3f}  {:>6}  in {} operators\n", total / 1000, "", steps.size());
}

}  // namespace npud::npuctl
