#include "runtime/worker/onnx/quantisation.h"

#include <cstring>
#include <map>
#include <optional>
#include <set>

#include "proto/tensor/half.h"
#include "proto/tensor/tensor.h"

namespace npud::onnx {
namespace {

// Gives the position among an operator's inputs of each quantised tensor's scale. The zero point
// follows the scale.
struct Scales {
  std::map<int, int> of_inputs;
  int of_output = -1;
};

Scales ScalesOf(const std::string& type) {
  static const std::map<std::string, Scales> kScales = {
      {"DequantizeLinear", {{{0, 1}}}},      {"QuantizeLinear", {{}, 1}},
      {"QLinearConv", {{{0, 1}}, 6}},        {"QLinearMatMul", {{{0, 1}, {3, 4}}, 6}},
      {"QLinearAdd", {{{0, 1}, {3, 4}}, 6}}, {"QLinearMul", {{{0, 1}, {3, 4}}, 6}},
      {"QGemm", {{{0, 1}, {3, 4}}, 7}},      {"QLinearConcat", {{}, 0}},
  };
  if (const auto found = kScales.find(type); found != kScales.end()) return found->second;
  // The other QLinear operators have one input.
  return type.starts_with("QLinear") ? Scales{{{0, 1}}, 3} : Scales{};
}

// Returns whether the node's output holds only values of its first input.
bool OnlyMoves(const Node& node) {
  static const std::set<std::string> kTypes = {"Flatten", "Identity", "MaxPool",   "Reshape",
                                               "Slice",   "Squeeze",  "Transpose", "Unsqueeze"};
  return kTypes.contains(node.op_type()) && node.input_size() > 0 && node.output_size() > 0;
}

template <typename Stored, typename Listed>
std::optional<Stored> OnlyValue(const Tensor& tensor, const Listed& listed) {
  if (listed.size() == 1) return static_cast<Stored>(listed[0]);
  if (tensor.raw_data().size() != sizeof(Stored)) return {};
  Stored value{};
  std::memcpy(&value, tensor.raw_data().data(), sizeof value);
  return value;
}

std::optional<double> OnlyValue(const Tensor& tensor) {
  const auto& integers = tensor.int32_data();
  switch (DataType{tensor.data_type()}) {
      // clang-format off
    case DataType::kFloat32: return OnlyValue<float>(tensor, tensor.float_data());
    case DataType::kInt8:    return OnlyValue<int8_t>(tensor, integers);
    case DataType::kUint8:   return OnlyValue<uint8_t>(tensor, integers);
    case DataType::kInt16:   return OnlyValue<int16_t>(tensor, integers);
    case DataType::kUint16:  return OnlyValue<uint16_t>(tensor, integers);
    case DataType::kInt32:   return OnlyValue<int32_t>(tensor, integers);
    // clang-format on
    case DataType::kFloat16:
      if (const auto bits = OnlyValue<uint16_t>(tensor, integers)) return FromFloat16(*bits);
      return {};
    default:
      return {};
  }
}

class Finder {
 public:
  explicit Finder(const Graph& graph) {
    for (const Tensor& tensor : graph.initializer()) constants_[tensor.name()] = &tensor;
    for (const Node& node : graph.node()) {
      if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.output_size() == 1)
        constants_[node.output(0)] = &node.attribute(0).t();
      if (OnlyMoves(node)) sources_[node.output(0)] = SourceOf(node.input(0));
      const Scales scales = ScalesOf(node.op_type());
      for (const auto& [input, scale] : scales.of_inputs) {
        if (input < node.input_size()) Note(node.input(input), node, scale);
      }
      if (scales.of_output >= 0 && node.output_size() > 0)
        Note(node.output(0), node, scales.of_output);
    }
  }

  void AddTo(Report& report, const std::string& name) const {
    const auto found = found_.find(SourceOf(name));
    if (found == found_.end()) return;
    Report::Quantisation& added = *report.add_quantisations() = found->second;
    added.set_name(name);
  }

 private:
  std::string SourceOf(const std::string& name) const {
    const auto found = sources_.find(name);
    return found != sources_.end() ? found->second : name;
  }

  void Note(const std::string& tensor, const Node& node, int scale_at) {
    const auto value = [&](int at) -> std::optional<double> {
      if (at >= node.input_size() || node.input(at).empty()) return 0;
      const auto found = constants_.find(node.input(at));
      return found != constants_.end() ? OnlyValue(*found->second) : std::nullopt;
    };
    const std::optional<double> scale = value(scale_at);
    const std::optional<double> zero_point = value(scale_at + 1);
    if (scale.value_or(0) == 0 || !zero_point) return;
    Report::Quantisation pair;
    pair.set_scale(static_cast<float>(*scale));
    pair.set_zero_point(static_cast<int32_t>(*zero_point));
    found_.emplace(SourceOf(tensor), pair);
  }

  std::map<std::string, const Tensor*> constants_;
  std::map<std::string, std::string> sources_;
  std::map<std::string, Report::Quantisation> found_;  // The key is the tensor's SourceOf().
};

}  // namespace

void ReportQuantisation(const Graph& graph, Report& report) {
  const Finder finder(graph);
  for (const Value& input : graph.input()) finder.AddTo(report, input.name());
  for (const Value& output : graph.output()) finder.AddTo(report, output.name());
}

}  // namespace npud::onnx
