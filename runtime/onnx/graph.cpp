#include "runtime/onnx/graph.h"

#include <algorithm>
#include <format>
#include <functional>
#include <map>
#include <set>

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"

namespace npud::onnx {
namespace {

// Where an operator takes its 8-bit weights, and their zero point.
struct QuantisedOperator {
  std::string_view type;
  int weights;
  int zero_point;
  bool shaped_like_scale = false;  // which is the input before it; else it may be a scalar
};

constexpr std::array<QuantisedOperator, 5> kQuantisedOperators = {{
    {"DequantizeLinear", 0, 2, true},
    {"MatMulInteger", 1, 3},
    {"MatMulIntegerToFloat", 1, 5},
    {"DynamicQuantizeMatMul", 1, 3},
    {"QAttention", 1, 7},
}};

using Constants = std::map<std::string, const Tensor*>;

// The zero point that `node` leaves out of its constant int8 weights, if it does, without a name.
std::optional<Tensor> MissingZeroPoint(const Node& node, const QuantisedOperator& kind,
                                       const Constants& constants) {
  const auto constant = [&](int input) {
    const auto found =
        input < node.input_size() ? constants.find(node.input(input)) : constants.end();
    return found != constants.end() ? found->second : nullptr;
  };
  const Tensor* weights = constant(kind.weights);
  const bool stated = kind.zero_point < node.input_size() && !node.input(kind.zero_point).empty();
  if (stated || weights == nullptr || DataType{weights->data_type()} != DataType::kInt8) return {};

  Tensor zeros;
  zeros.set_data_type(weights->data_type());
  if (kind.shaped_like_scale) {
    const Tensor* scale = constant(kind.zero_point - 1);
    if (scale == nullptr) return {};
    *zeros.mutable_dims() = scale->dims();
  }
  const Shape shape(zeros.dims().begin(), zeros.dims().end());
  zeros.mutable_raw_data()->resize(ByteSize(DataType::kInt8, shape).value_or(0));
  return zeros;
}

}  // namespace

void NameNodes(Model& model) {
  constexpr size_t kMaxNameBytes = 200;
  std::set<std::string> taken;
  ForEachGraph(*model.mutable_graph(), [&](Graph& graph) {
    for (Node& node : *graph.mutable_node()) {
      const std::string label = node.name().empty() ? std::to_string(taken.size()) : node.name();
      std::string name = Printable(std::format("{}:{}", node.op_type(), label), kMaxNameBytes);
      while (!taken.insert(name).second) name += std::format("#{}", taken.size());
      node.set_name(name);
    }
  });
}

void StateZeroPoints(Model& model) {
  Constants constants;
  int count = 0;
  ForEachGraph(*model.mutable_graph(), [&](Graph& graph) {
    for (const Tensor& tensor : graph.initializer()) constants[tensor.name()] = &tensor;
    for (Node& node : *graph.mutable_node()) {
      if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.output_size() == 1) {
        constants[node.output(0)] = &node.attribute(0).t();
      }
      for (const QuantisedOperator& kind : kQuantisedOperators) {
        auto zeros =
            kind.type == node.op_type() ? MissingZeroPoint(node, kind, constants) : std::nullopt;
        if (!zeros) continue;
        zeros->set_name(std::format("npud zero point {}", ++count));
        while (node.input_size() <= kind.zero_point) node.add_input();
        node.set_input(kind.zero_point, zeros->name());
        *graph.add_initializer() = std::move(*zeros);
      }
    }
  });
}

void DropRepeatedWeights(Model& model) {
  ForEachGraph(*model.mutable_graph(), [](Graph& graph) {
    std::set<std::string> later;
    for (int i = graph.initializer_size() - 1; i >= 0; --i) {
      if (!later.insert(graph.initializer(i).name()).second)
        graph.mutable_initializer()->DeleteSubrange(i, 1);
    }
  });
}

bool DrawsAtRandom(const Model& model) {
  const auto any_in = [](const auto& nodes) {
    return std::ranges::any_of(nodes, [](const Node& node) {
      const std::string& type = node.op_type();
      return type.starts_with("Random") || type == "Multinomial" || type == "Bernoulli" ||
             (type == "Dropout" && node.input_size() > 2);
    });
  };
  const auto holds_a_graph = [](const Node& node) {
    return std::ranges::any_of(node.attribute(), [](auto& each) { return each.has_g(); });
  };
  // What lies in a subgraph is not looked at.
  return any_in(model.graph().node()) || std::ranges::any_of(model.graph().node(), holds_a_graph) ||
         std::ranges::any_of(model.functions(),
                             [&](auto& function) { return any_in(function.node()); });
}

void FixBatchToOne(Model& model) {
  const auto is_free = [](const Value::Dimension& d) {
    return !d.has_dim_value() || d.dim_value() < 0;
  };
  const auto shape_of = [](Value& value) {
    return value.mutable_type()->mutable_tensor_type()->mutable_shape();
  };
  Graph& graph = *model.mutable_graph();
  for (Value& input : *graph.mutable_input()) {
    const auto& dims = input.type().tensor_type().shape().dim();
    if (!dims.empty() && is_free(dims[0])) shape_of(input)->mutable_dim(0)->set_dim_value(1);
  }
  for (Value& output : *graph.mutable_output()) {
    if (!output.type().tensor_type().has_shape()) continue;
    for (Value::Dimension& dimension : *shape_of(output)->mutable_dim()) {
      if (is_free(dimension)) dimension.Clear();
    }
  }
  graph.clear_value_info();
}

}  // namespace npud::onnx
