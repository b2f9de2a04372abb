#include "runtime/onnx/graph.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "proto/core/error.h"
#include "proto/core/tensor.h"

namespace npud::onnx {
namespace {

// Each overload throws if its part of a model names a file.
void RefuseFiles(const Graph& graph);
void RefuseFiles(const Node& node);

void RefuseFiles(const Tensor& tensor) {
  const auto& locations = tensor.data_location();
  if (!tensor.external_data().empty() ||
      std::any_of(locations.begin(), locations.end(), [](int32_t where) { return where != 0; })) {
    throw Error(Code::kModelUnusable, "tensor \"", Printable(tensor.name()),
                "\" keeps its data in ",
                "another file, which npud will not read; save the model as one file");
  }
}

void RefuseFiles(const SparseTensor& tensor) {
  RefuseFiles(tensor.values());
  RefuseFiles(tensor.indices());
}

void RefuseFiles(const Attribute& attribute) {
  RefuseFiles(attribute.t());
  RefuseFiles(attribute.sparse_tensor());
  RefuseFiles(attribute.g());
  for (const auto& tensor : attribute.tensors()) RefuseFiles(tensor);
  for (const auto& tensor : attribute.sparse_tensors()) RefuseFiles(tensor);
  for (const auto& graph : attribute.graphs()) RefuseFiles(graph);
}

void RefuseFiles(const Node& node) {
  if (node.op_type() == "EPContext") {
    throw Error(Code::kModelUnusable, "the model is precompiled for one execution provider ",
                "(EPContext); load the ONNX model that it was made from");
  }
  for (const auto& attribute : node.attribute()) RefuseFiles(attribute);
}

void RefuseFiles(const Graph& graph) {
  for (const auto& tensor : graph.initializer()) RefuseFiles(tensor);
  for (const auto& tensor : graph.sparse_initializer()) RefuseFiles(tensor);
  for (const auto& node : graph.node()) RefuseFiles(node);
}

// Throws for files that people mistake for ONNX models.
void RefuseOtherFormats(std::string_view file) {
  struct Mark {
    size_t offset;
    std::string_view text;
    std::string_view format;
  };
  constexpr std::array<Mark, 3> kVendorMarks = {{
      {160, "intellif", "a TY_NPU chip (.ty)"},
      {0, "ZZZZ", "an XMedia chip (.xmm)"},
      {0, "IMOD", "an Ascend chip (.om)"},
  }};
  for (const Mark& mark : kVendorMarks) {
    if (file.substr(std::min(mark.offset, file.size())).starts_with(mark.text)) {
      throw Error(Code::kModelUnusable, "the model is compiled for ", mark.format,
                  " and runs only ",
                  "there; give npud the ONNX file that it was compiled from, under any name");
    }
  }
  if (file.starts_with("version https://git-lfs")) {
    throw Error(Code::kModelMalformed,
                "the model is a Git LFS pointer; fetch it with git lfs pull");
  }
}

// Visits a graph, then its subgraphs.
void ForEachGraph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (Node& node : *graph.mutable_node()) {
    for (Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachGraph(*attribute.mutable_g(), visit);
    }
  }
}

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

Model ParseModel(std::span<const std::byte> bytes) {
  Model model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    RefuseOtherFormats({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    throw Error(Code::kModelMalformed, "the model's ", bytes.size(),
                " bytes are truncated, or are not an ONNX file");
  }
  model.clear_training_info();
  RefuseFiles(model.graph());
  for (const Function& function : model.functions()) {
    for (const auto& node : function.node()) RefuseFiles(node);
    for (const auto& attribute : function.attribute_proto()) RefuseFiles(attribute);
  }
  return model;
}

void DropWeightsFromInputs(Model& model) {
  std::set<std::string_view> weights;
  for (const Tensor& tensor : model.graph().initializer()) weights.insert(tensor.name());
  auto& inputs = *model.mutable_graph()->mutable_input();
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const Value& input) { return weights.contains(input.name()); }),
               inputs.end());
  constexpr int64_t kFirstVersionWithUnlistedWeights = 4;
  model.set_ir_version(std::max(model.ir_version(), kFirstVersionWithUnlistedWeights));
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
        zeros->set_name(Text("npud zero point ", ++count));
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

std::vector<bool> OutputsNamedAfterBatch(const Model& model) {
  const auto first_name = [](const Value& value) {
    const auto& dims = value.type().tensor_type().shape().dim();
    return dims.empty() ? std::string() : dims[0].dim_param();
  };
  std::set<std::string> names;
  for (const Value& input : model.graph().input()) names.insert(first_name(input));
  names.erase("");
  std::vector<bool> named;
  for (const Value& output : model.graph().output())
    named.push_back(names.contains(first_name(output)));
  return named;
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
