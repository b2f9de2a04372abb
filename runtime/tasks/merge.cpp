#include "runtime/tasks/merge.h"

#include <cmath>
#include <random>
#include <utility>

#include "proto/base/error.h"
#include "runtime/kernels/elementwise_loops.h"

namespace npud {
namespace {

Shape ShapeFor(const TensorInfo& info, int64_t items) {
  Shape shape = *info.item_shape;
  shape[0] *= items;
  return shape;
}

size_t SizeFor(const TensorInfo& info, int64_t items) {
  return ByteSize(info.type, ShapeFor(info, items)).value();
}

TensorView ViewOf(Tensor& tensor) {
  return {tensor.type, tensor.shape, std::as_writable_bytes(std::span(tensor.bytes))};
}

template <typename... Values>
Error Unmergeable(FormatString<Values...> format, const Values&... values) {
  return Error(Code::kModelUnusable,
               "the model's jobs cannot be merged: {}; pack it with --no-merge",
               Format(format, values...));
}

elementwise::Conversion Converter(DataType from, DataType to) {
  const elementwise::Conversion conversion = elementwise::ConversionFor(from, to);
  if (conversion == nullptr) throw Unmergeable("it has a tensor of less than 8 bits");
  return conversion;
}

// Returns one item of random input. Giving each item its own `scale` exposes any value that the
// model computes over a whole batch. Wide integers are likely to be indices or masks, so they are 0
// or 1.
Tensor RandomItem(const TensorInfo& info, double scale, std::mt19937& random) {
  Tensor tensor{info.name, info.type, *info.item_shape, std::string(SizeFor(info, 1), 0)};
  const unsigned bits = TraitsOf(info.type).bits;
  const bool steers = info.type == DataType::kInt32 || info.type == DataType::kInt64 ||
                      info.type == DataType::kBool;
  std::vector<double> values(tensor.bytes.size() * 8 / bits);
  for (double& value : values) {
    value = std::uniform_real_distribution()(random);
    value = steers ? std::round(value) : value * scale * (bits == 8 ? 16 : 1);
  }
  Converter(DataType::kFloat64, info.type)(values.data(), tensor.bytes.data(), values.size());
  return tensor;
}

// Returns whether the tensors are equal, allowing for the rounding of a different order of summing.
bool Agree(const Tensor& alone, const Tensor& merged) {
  if (alone.shape != merged.shape) return false;
  if (alone.bytes == merged.bytes) return true;
  const bool narrow = alone.type == DataType::kFloat16 || alone.type == DataType::kBfloat16;
  if (!narrow && alone.type != DataType::kFloat32 && alone.type != DataType::kFloat64) return false;
  std::vector<double> a(alone.bytes.size() * 8 / TraitsOf(alone.type).bits);
  std::vector<double> b(a.size());
  Converter(alone.type, DataType::kFloat64)(alone.bytes.data(), a.data(), a.size());
  Converter(alone.type, DataType::kFloat64)(merged.bytes.data(), b.data(), b.size());
  double largest = 0;
  for (const double value : a)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double tolerance = largest * (narrow ? 2e-2 : 1e-4);
  return std::equal(a.begin(), a.end(), b.begin(), [tolerance](double x, double y) {
    return x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y));
  });
}

}  // namespace

std::vector<std::vector<Tensor>> RunBatched(Executable& executable,
                                            std::span<const std::span<const TensorView>> jobs,
                                            const Lease& lease) {
  const ModelInfo& model = executable.info();
  int64_t items = 0;
  for (const auto& job : jobs) items += job[0].shape[0];
  std::vector<Tensor> joined(model.inputs.size());
  std::vector<TensorView> inputs;
  for (size_t i = 0; i < joined.size(); ++i) {
    joined[i] = {"", model.inputs[i].type, ShapeFor(model.inputs[i], items)};
    joined[i].bytes.reserve(SizeFor(model.inputs[i], items));
    for (const auto& job : jobs)
      joined[i].bytes.append(reinterpret_cast<const char*>(job[i].bytes.data()),
                             job[i].bytes.size());
    inputs.push_back(ViewOf(joined[i]));
  }

  const std::vector<Tensor> outputs = executable.Run(inputs, {}, lease, nullptr);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape != ShapeFor(model.outputs[i], items))
      throw Unmergeable("output \"{}\" does not grow with the batch", outputs[i].name);
  }
  std::vector<std::vector<Tensor>> results(jobs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& info = model.outputs[i];
    std::span rest = std::as_bytes(std::span(outputs[i].bytes));
    for (size_t j = 0; j < jobs.size(); ++j) {
      const int64_t own = jobs[j][0].shape[0];
      const std::span part =
          std::exchange(rest, rest.subspan(SizeFor(info, own))).first(SizeFor(info, own));
      if (jobs[j].size() > inputs.size()) {
        std::ranges::copy(part, jobs[j][inputs.size() + i].bytes.begin());
      } else {
        results[j].push_back({info.name,
                              info.type,
                              ShapeFor(info, own),
                              {reinterpret_cast<const char*>(part.data()), part.size()}});
      }
    }
  }
  return results;
}

void CheckMerging(Executable& executable) {
  const ModelInfo& model = executable.info();
  if (model.inputs.empty()) throw Unmergeable("it has no input");
  for (const TensorInfo& output : model.outputs) {
    if (!output.batched() || !output.item_shape)
      throw Unmergeable("the size of output \"{}\" does not follow the batch alone", output.name);
  }
  constexpr std::array kScales = {1.0, 7.0, 0.2};
  std::mt19937 random(kScales.size());
  std::array<std::vector<Tensor>, kScales.size()> items;
  std::array<std::vector<TensorView>, kScales.size()> views;
  std::vector<std::span<const TensorView>> jobs;
  for (size_t j = 0; j < kScales.size() && std::cmp_less(j, model.max_batch); ++j) {
    for (const TensorInfo& input : model.inputs)
      items[j].push_back(RandomItem(input, kScales[j], random));
    for (Tensor& item : items[j]) views[j].push_back(ViewOf(item));
    jobs.emplace_back(views[j]);
  }
  const auto merged = RunBatched(executable, jobs, {});
  for (size_t j = 0; j < jobs.size(); ++j) {
    const std::vector<Tensor> alone = executable.Run(jobs[j], {}, {}, nullptr);
    for (size_t i = 0; i < alone.size(); ++i) {
      if (!Agree(alone[i], merged[j][i]))
        throw Unmergeable("output \"{}\" changes with the other items of a batch", alone[i].name);
    }
  }
}

}  // namespace npud
