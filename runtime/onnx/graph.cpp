#include "runtime/onnx/graph.h"

#include <algorithm>
#include <set>

#include "proto/core/error.h"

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
