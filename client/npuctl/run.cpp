// Implements `npuctl run` and `npuctl profile`.

#include <cmath>
#include <format>
#include <nlohmann/json.hpp>
#include <numeric>

#include "client/npuctl/model_runner.h"
#include "proto/base/files.h"

namespace npud::npuctl {
namespace {

// Formats a short tensor in full, and a long one as its largest values and their flat positions.
template <typename T>
std::string Summary(const std::string& bytes) {
  constexpr size_t kShort = 24;
  constexpr ptrdiff_t kLargest = 5;
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
  if (values.size() <= kShort) return ": " + Join(values, " ");
  std::vector<size_t> order(values.size());
  std::ranges::iota(order, 0);
  const auto rank = [&](size_t i) {
    return std::tuple(std::isnan(values[i]), std::isnan(values[i]) ? T{} : values[i], ~i);
  };
  std::partial_sort(order.begin(), order.begin() + kLargest, order.end(),
                    [&](size_t a, size_t b) { return rank(a) > rank(b); });
  std::string text = ", largest:";
  for (const size_t index : std::span(order).first(kLargest))
    text += Format(" [{}] {}", index, values[index]);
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

// Returns the profile in Chrome's trace event format.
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
  const v1::session::Finished response = ModelRunner(options, /*default_to_zeros=*/false).Run();
  const std::filesystem::path folder = options.save;
  if (!folder.empty()) std::filesystem::create_directories(folder);
  std::string text;
  for (int i = 0; const v1::Tensor& output : response.outputs()) {
    const Data tensor{static_cast<DataType>(output.type()),
                      {output.shape().begin(), output.shape().end()},
                      {},
                      output.data()};
    text += std::format("{} {} {}{}\n", output.name(), TraitsOf(tensor.type).name,
                        ShapeText(tensor.shape), Summary(tensor));
    if (!folder.empty()) WriteNpy(folder / std::format("{}.npy", i++), tensor);
  }
  return text;
}

std::string Profile(const RunOptions& options) {
  v1::ProfileResponse profile = ModelRunner(options, /*default_to_zeros=*/true).Profile();
  if (!options.trace.empty()) WriteFile(options.trace, Trace(profile));
  auto& steps = *profile.mutable_steps();
  std::stable_sort(steps.pointer_begin(), steps.pointer_end(),
                   [](auto* a, auto* b) { return a->duration_us() > b->duration_us(); });
  double total = 0;
  for (const auto& step : steps) total += step.duration_us();

  std::string text = std::format("{:>9}  {:>6}  {}\n", "MS", "SHARE", "OPERATOR");
  for (const auto& step : steps) {
    text += std::format("{:9.3f}  {:5.1f}%  {}\n", step.duration_us() / 1000,
                        100 * step.duration_us() / std::max(total, 1.0), step.name());
  }
  return text + std::format("{:9.3f}  {:>6}  in {} operators\n", total / 1000, "", steps.size());
}

}  // namespace npud::npuctl
