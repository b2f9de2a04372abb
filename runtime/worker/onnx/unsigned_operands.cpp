#include "runtime/worker/onnx/unsigned_operands.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"

namespace npud::onnx {
namespace {

constexpr int32_t kShift = 128;

// Gives the positions of an 8-bit tensor and of its zero point among an operator's inputs.
struct Operand {
  int values;
  int zero_point;
};

struct Product {
  std::vector<Operand> operands;
  bool quantises_input = false;  // It takes floats, and makes them its unsigned operand.
};

const Product* ProductOf(const Node& node) {
  static const std::map<std::string, Product> kProducts = {
      {"ConvInteger", {.operands = {{0, 2}, {1, 3}}}},
      {"DynamicQuantizeLSTM", {.operands = {{1, 9}, {2, 11}}, .quantises_input = true}},
      {"DynamicQuantizeMatMul", {.operands = {{1, 3}}, .quantises_input = true}},
      {"MatMulInteger", {.operands = {{0, 2}, {1, 3}}}},
      {"MatMulIntegerToFloat", {.operands = {{0, 4}, {1, 5}}}},
      {"QAttention", {.operands = {{0, 6}, {1, 7}}}},
      {"QGemm", {.operands = {{0, 2}, {3, 5}}}},
      {"QLinearConv", {.operands = {{0, 2}, {3, 5}}}},
      {"QLinearMatMul", {.operands = {{0, 2}, {3, 5}}}},
  };
  const auto found = kProducts.find(node.op_type());
  return found != kProducts.end() ? &found->second : nullptr;
}

// The result is empty if the node leaves that input out.
std::string InputOf(const Node& node, int position) {
  return position < node.input_size() ? node.input(position) : "";
}

// Makes names that no tensor of the model has.
class NameSource {
 public:
  explicit NameSource(Model& model) {
    ForEachGraph(*model.mutable_graph(), [this](const Graph& graph) {
      for (const Value& input : graph.input()) taken_.insert(input.name());
      for (const Tensor& tensor : graph.initializer()) taken_.insert(tensor.name());
      for (const SparseTensor& each : graph.sparse_initializer())
        taken_.insert(each.values().name());
      for (const Node& node : graph.node())
        taken_.insert(node.output().begin(), node.output().end());
    });
  }

  std::string New(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = std::format("{} {}", wanted, ++repeats_);
    return name;
  }

 private:
  std::set<std::string> taken_;
  int repeats_ = 0;
};

// Returns the name of a new scalar that holds kShift.
std::string AddShift(Graph& graph, NameSource& names, DataType type) {
  Tensor& scalar = *graph.add_initializer();
  scalar.set_name(names.New("unsigned zero"));
  scalar.set_data_type(std::to_underlying(type));
  scalar.add_int32_data(kShift);
  return scalar.name();
}

// Rewrites one graph. A subgraph sees the tensors of the `outer` graphs around it.
class Rewriter {
 public:
  Rewriter(Graph& graph, NameSource& names, Rewriter* outer)
      : graph_(graph), names_(names), outer_(outer) {
    for (const Tensor& tensor : graph.initializer()) {
      types_[tensor.name()] = DataType{tensor.data_type()};
      constants_[tensor.name()] = &tensor;
    }
    for (const SparseTensor& each : graph.sparse_initializer())
      types_[each.values().name()] = DataType{each.values().data_type()};
    for (const auto* values : {&graph.input(), &graph.output(), &graph.value_info()}) {
      for (const Value& value : *values) {
        const DataType type{value.type().tensor_type().elem_type()};
        if (type != DataType::kUndefined) types_[value.name()] = type;
      }
    }
    // An input hides a constant of the same name, here or further out.
    for (const Value& input : graph.input()) constants_[input.name()] = nullptr;
  }

  void Run() {
    google::protobuf::RepeatedPtrField<Node> nodes;
    nodes.Swap(graph_.mutable_node());
    for (Node& node : nodes) {
      for (Attribute& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) Rewriter(*attribute.mutable_g(), names_, this).Run();
      }
      if (const Product* product = ProductOf(node)) Rewrite(node, *product);
      for (const std::string& output : node.output()) constants_[output] = nullptr;
      *graph_.add_node() = std::move(node);
    }
  }

 private:
  void Rewrite(Node& node, const Product& product) {
    const auto is_signed = [&](const Operand& operand) {
      return TypeOf(InputOf(node, operand.values)) == DataType::kInt8;
    };
    // The engine's kernels for two signed operands are exact.
    if (!product.quantises_input && std::ranges::all_of(product.operands, is_signed)) return;
    for (const Operand& operand : product.operands) {
      if (!is_signed(operand)) continue;
      node.set_input(operand.values, Unsigned(node.input(operand.values)));
      while (node.input_size() <= operand.zero_point) node.add_input();
      const std::string& zero_point = node.input(operand.zero_point);
      node.set_input(operand.zero_point, zero_point.empty()
                                             ? AddShift(graph_, names_, DataType::kUint8)
                                             : Unsigned(zero_point));
    }
  }

  DataType TypeOf(const std::string& name) const {
    if (const auto found = types_.find(name); found != types_.end()) return found->second;
    if (outer_ != nullptr) return outer_->TypeOf(name);
    throw Error(Code::kModelUnusable,
                "the engine gives no type for the 8-bit operand \"{}\", so npud cannot keep its "
                "product exact on this processor",
                Printable(name));
  }

  // Returns the name of a signed tensor's unsigned form.
  std::string Unsigned(const std::string& name) {
    Rewriter* owner = this;
    while (owner != nullptr && !owner->constants_.contains(name)) owner = owner->outer_;
    const Tensor* constant = owner != nullptr ? owner->constants_.at(name) : nullptr;
    std::string& result = (constant != nullptr ? owner : this)->unsigned_forms_[name];
    if (result.empty())
      result = constant != nullptr ? owner->AddCopy(*constant) : AddConversion(name);
    return result;
  }

  std::string AddCopy(const Tensor& constant) {
    Tensor& copy = *graph_.add_initializer() = constant;
    copy.set_name(names_.New(constant.name() + " unsigned"));
    copy.set_data_type(std::to_underlying(DataType::kUint8));
    for (int32_t& value : *copy.mutable_int32_data()) value = static_cast<uint8_t>(value ^ kShift);
    if (copy.has_raw_data()) {
      for (char& value : *copy.mutable_raw_data()) value = static_cast<char>(value ^ kShift);
    }
    return copy.name();
  }

  // The sum is in 32 bits, because older opsets cannot add narrower integers.
  std::string AddConversion(const std::string& name) {
    const auto add = [&](const char* type, const std::string& input, const char* suffix) -> Node& {
      Node& node = *graph_.add_node();
      node.set_op_type(type);
      node.add_input(input);
      node.add_output(names_.New(name + suffix));
      return node;
    };
    Node& widen = add("Cast", name, " widened");
    AddAttribute(widen, "to", std::to_underlying(DataType::kInt32));
    Node& shift = add("Add", widen.output(0), " shifted");
    shift.add_input(AddShift(graph_, names_, DataType::kInt32));
    Node& narrow = add("Cast", shift.output(0), " unsigned");
    AddAttribute(narrow, "to", std::to_underlying(DataType::kUint8));
    return narrow.output(0);
  }

  Graph& graph_;
  NameSource& names_;
  Rewriter* const outer_;
  std::map<std::string, DataType> types_;
  std::map<std::string, const Tensor*> constants_;  // null for this graph's other tensors
  std::map<std::string, std::string> unsigned_forms_;
};

// The engine saves a subgraph as it came, without the types that it has inferred, unless it has
// changed the subgraph's nodes. So each gets a call of a function that leaves nothing when inlined.
void MakeEngineRewrite(Model& model, const std::vector<Graph*>& subgraphs) {
  constexpr int32_t kTensorAttribute = 4;
  Function& function = *model.add_functions();
  function.set_domain("npud");
  function.set_name("Nothing");
  function.add_output("unused");
  *function.mutable_opset_import() = model.opset_import();
  Node& constant = *function.add_node();
  constant.set_op_type("Constant");
  constant.add_output("unused");
  Attribute& value = *constant.add_attribute();
  value.set_name("value");
  value.set_type(kTensorAttribute);
  value.mutable_t()->set_data_type(std::to_underlying(DataType::kFloat32));
  value.mutable_t()->add_float_data(0);

  const auto is_ours = [&](const Opset& opset) { return opset.domain() == function.domain(); };
  if (std::ranges::none_of(model.opset_import(), is_ours)) {
    Opset& opset = *model.add_opset_import();
    opset.set_domain(function.domain());
    opset.set_version(1);
  }
  NameSource names(model);
  for (Graph* graph : subgraphs) {
    Node& call = *graph->add_node();
    call.set_domain(function.domain());
    call.set_op_type(function.name());
    call.add_output(names.New("unused"));
  }
}

}  // namespace

bool HasIntegerProducts(Model& model) {
  bool found = false;
  ForEachNode(model, [&](const Node& node) { found = found || ProductOf(node) != nullptr; });
  return found;
}

void ListOperands(Model& model) {
  std::set<std::string> operands;
  ForEachNode(model, [&](const Node& node) {
    if (const Product* product = ProductOf(node)) {
      for (const Operand& operand : product->operands)
        operands.insert(InputOf(node, operand.values));
    }
  });
  std::vector<Graph*> subgraphs;
  ForEachGraph(*model.mutable_graph(), [&](Graph& graph) {
    std::set<std::string> listed = {""};
    for (const Value& value : graph.value_info()) listed.insert(value.name());
    for (const Value& value : graph.output()) listed.insert(value.name());
    for (const Node& node : graph.node()) {
      for (const std::string& name : node.output()) {
        if (operands.contains(name) && !listed.contains(name))
          graph.add_value_info()->set_name(name);
      }
    }
    if (&graph != &model.graph()) subgraphs.push_back(&graph);
  });
  if (!subgraphs.empty()) MakeEngineRewrite(model, subgraphs);
}

void MakeOperandsUnsigned(Model& model) {
  NameSource names(model);
  Rewriter(*model.mutable_graph(), names, nullptr).Run();
}

}  // namespace npud::onnx
