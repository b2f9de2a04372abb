#include "runtime/worker/onnx/graph.h"

#include <algorithm>
#include <format>
#include <set>

#include "proto/base/text.h"

namespace npud::onnx {
namespace {

bool Draws(const Node& node) {
  const std::string& type = node.op_type();
  return type.starts_with("Random") || type == "Multinomial" || type == "Bernoulli" ||
         (type == "Dropout" && node.input_size() > 2);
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

bool AddSeeds(Model& model) {
  constexpr int kFloatAttribute = 1;
  constexpr int kIntegerAttribute = 2;
  bool added = false;
  ForEachNode(model, [&added](Node& node) {
    if (!Draws(node) || std::ranges::contains(node.attribute(), "seed", &Attribute::name)) return;
    Attribute& seed = *node.add_attribute();
    seed.set_name("seed");
    const uint32_t value = arc4random_uniform(1U << 24U);  // A float holds this exactly.
    const bool is_integer = node.op_type() == "Dropout";
    seed.set_type(is_integer ? kIntegerAttribute : kFloatAttribute);
    is_integer ? seed.set_i(value) : seed.set_f(static_cast<float>(value));
    added = true;
  });
  return added;
}

bool DrawsAtRandom(const Model& model) {
  const auto any_in = [](const auto& nodes) { return std::ranges::any_of(nodes, Draws); };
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
