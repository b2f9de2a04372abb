#include "proto/model_format/onnx_model.h"

#include <algorithm>
#include <set>

#include "proto/model_format/packed_file.h"
#include "proto/tensor/model_checks.h"

namespace npud::onnx {
namespace {

constexpr std::string_view kPackingKey = "npud.packing";

// Returns `file` without whatever follows a packed model in its buffer. Throws if it is truncated.
std::string_view Trimmed(std::string_view file) {
  if (file.size() < kLengthEntryBytes) return file;
  const uint64_t length =
      PackedLength(reinterpret_cast<const std::byte*>(file.data())).value_or(file.size());
  if (length > file.size()) {
    throw Error(Code::kModelMalformed, "the packed model is truncated: it has {} of its {} bytes",
                file.size(), length);
  }
  return file.substr(0, length);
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
      throw Error(Code::kModelUnusable,
                  "the model is compiled for {} and runs only there; give npud the ONNX file that "
                  "it was compiled from, under any name",
                  mark.format);
    }
  }
  if (file.starts_with("version https://git-lfs")) {
    throw Error(Code::kModelMalformed,
                "the model is a Git LFS pointer; fetch it with git lfs pull");
  }
}

// Walks a part of a model, and calls the matching callback for each graph, node and tensor in it.
struct Walk {
  std::function<void(Graph&)> on_graph = [](Graph&) {};
  std::function<void(Node&)> on_node = [](Node&) {};
  std::function<void(Tensor&)> on_tensor = [](Tensor&) {};

  template <typename Part>
  void Into(google::protobuf::RepeatedPtrField<Part>* parts) const {
    for (Part& part : *parts) Into(&part);
  }

  void Into(Tensor* tensor) const { on_tensor(*tensor); }

  void Into(SparseTensor* tensor) const {
    if (tensor->has_values()) Into(tensor->mutable_values());
    if (tensor->has_indices()) Into(tensor->mutable_indices());
  }

  void Into(Attribute* attribute) const {
    if (attribute->has_t()) Into(attribute->mutable_t());
    if (attribute->has_sparse_tensor()) Into(attribute->mutable_sparse_tensor());
    if (attribute->has_g()) Into(attribute->mutable_g());
    Into(attribute->mutable_tensors());
    Into(attribute->mutable_sparse_tensors());
    Into(attribute->mutable_graphs());
  }

  void Into(Node* node) const {
    on_node(*node);
    Into(node->mutable_attribute());
  }

  void Into(Graph* graph) const {
    on_graph(*graph);
    Into(graph->mutable_initializer());
    Into(graph->mutable_sparse_initializer());
    Into(graph->mutable_node());
  }

  void Into(Function* function) const {
    Into(function->mutable_node());
    Into(function->mutable_attribute_proto());
  }

  void Into(Model* model) const {
    Into(model->mutable_graph());
    Into(model->mutable_functions());
  }
};

}  // namespace

Model ParseModel(std::span<const std::byte> bytes) {
  CheckModelSize(std::ssize(bytes));
  const std::string_view file =
      Trimmed({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  Model model;
  if (!model.ParseFromArray(file.data(), static_cast<int>(file.size())) || !model.has_graph()) {
    RefuseOtherFormats(file);
    throw Error(Code::kModelMalformed,
                "the model's {} bytes are truncated, or are not an ONNX file", file.size());
  }
  return model;
}

std::optional<Packing> ReadPacking(const Model& model) {
  for (const Entry& entry : model.metadata_props()) {
    if (entry.key() == kPackingKey) return ParsePacking(entry.value());
  }
  return {};
}

void SetMetadata(Model& model, std::string_view key, const std::string& value) {
  auto& entries = *model.mutable_metadata_props();
  entries.erase(
      std::ranges::remove_if(entries, [&](const Entry& e) { return e.key() == key; }).begin(),
      entries.end());
  if (value.empty()) return;
  Entry& entry = *entries.Add();
  entry.set_key(std::string(key));
  entry.set_value(value);
}

std::string Pack(Model model, const Packing& packing) {
  SetMetadata(model, kLengthKey, "");
  SetMetadata(model, kPackingKey, ToJson(packing));
  const size_t length = kLengthEntryBytes + model.ByteSizeLong();
  CheckModelSize(static_cast<int64_t>(length));
  std::string file = LengthEntry(length);
  model.AppendToString(&file);
  return file;
}

void ForEachGraph(Graph& graph, const std::function<void(Graph&)>& visit) {
  Walk{.on_graph = visit}.Into(&graph);
}

void ForEachNode(Model& model, const std::function<void(Node&)>& visit) {
  Walk{.on_node = visit}.Into(&model);
}

void ForEachTensor(Model& model, const std::function<void(Tensor&)>& visit) {
  Walk{.on_tensor = visit}.Into(&model);
}

void AddAttribute(Node& node, const std::string& name, int64_t value) {
  constexpr int32_t kInteger = 2;
  Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(kInteger);
  attribute.set_i(value);
}

bool IsExternal(const Tensor& tensor) {
  const auto& locations = tensor.data_location();
  return !tensor.external_data().empty() ||
         std::ranges::any_of(locations, [](int32_t where) { return where != 0; });
}

void DropWeightsFromInputs(Model& model) {
  std::set<std::string_view> weights;
  for (const Tensor& tensor : model.graph().initializer()) weights.insert(tensor.name());
  auto& inputs = *model.mutable_graph()->mutable_input();
  inputs.erase(std::ranges::remove_if(
                   inputs, [&](const Value& input) { return weights.contains(input.name()); })
                   .begin(),
               inputs.end());
  constexpr int64_t kFirstVersionWithUnlistedWeights = 4;
  model.set_ir_version(std::max(model.ir_version(), kFirstVersionWithUnlistedWeights));
}

void RefuseFiles(Model& model) {
  model.clear_training_info();
  ForEachTensor(model, [](const Tensor& tensor) {
    if (!IsExternal(tensor)) return;
    throw Error(Code::kModelUnusable,
                "tensor \"{}\" keeps its data in another file, which npud will not read; make it "
                "one file with `npuctl pack`",
                Printable(tensor.name()));
  });
  ForEachNode(model, [](const Node& node) {
    if (node.op_type() != "EPContext") return;
    throw Error(Code::kModelUnusable,
                "the model is precompiled for one execution provider (EPContext); load the ONNX "
                "model that it was made from");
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

TensorInfo Declared(const Value& value) {
  const Value::TensorType& type = value.type().tensor_type();
  TensorInfo info{Printable(value.name()), DataType{type.elem_type()}};
  if (!type.has_shape()) return info;
  Shape& shape = info.shape.emplace();
  for (const Value::Dimension& dimension : type.shape().dim()) {
    shape.push_back(dimension.has_dim_value() ? std::max(dimension.dim_value(), kFreeDimension)
                                              : kFreeDimension);
  }
  return info;
}

}  // namespace npud::onnx
