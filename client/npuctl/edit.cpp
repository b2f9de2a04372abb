#include "client/npuctl/edit.h"

#include <algorithm>
#include <format>
#include <set>

#include "proto/base/error.h"

namespace npud::npuctl {
namespace {

using onnx::Graph;
using onnx::Node;
using onnx::Value;
using Values = google::protobuf::RepeatedPtrField<Value>;

template <typename Parts, typename Unwanted>
void RemoveIf(Parts& parts, const Unwanted& unwanted) {
  parts.erase(std::remove_if(parts.begin(), parts.end(), unwanted), parts.end());
}

Value* Find(Values& values, const std::string& name) {
  const auto found = std::ranges::find_if(values, [&](const Value& v) { return v.name() == name; });
  return found == values.end() ? nullptr : &*found;
}

Value::Shape& ShapeOf(Value& value) {
  return *value.mutable_type()->mutable_tensor_type()->mutable_shape();
}

// Adds to `names` the tensors that `node` reads, including in its subgraphs.
void AddInputs(Node& node, std::set<std::string>& names) {
  names.insert(node.input().begin(), node.input().end());
  for (onnx::Attribute& attribute : *node.mutable_attribute()) {
    if (!attribute.has_g()) continue;
    for (Node& inner : *attribute.mutable_g()->mutable_node()) AddInputs(inner, names);
    for (const Value& output : attribute.g().output()) names.insert(output.name());
  }
}

// Gives the tensor a new name everywhere but among the model's inputs and outputs.
std::string RenameInside(onnx::Model& model, const std::string& name) {
  Graph& main = *model.mutable_graph();
  if (Find(*main.mutable_input(), name) != nullptr &&
      Find(*main.mutable_output(), name) != nullptr) {
    throw Error(Code::kModelUnusable,
                "\"{}\" is both an input and an output, so its type cannot change", name);
  }
  std::string inner = std::format("{} inside {}", name, main.node_size());
  const auto rename = [&](std::string& text) { text = text == name ? inner : text; };
  onnx::ForEachGraph(main, [&](Graph& graph) {
    for (Node& node : *graph.mutable_node()) {
      for (std::string& input : *node.mutable_input()) rename(input);
      for (std::string& output : *node.mutable_output()) rename(output);
    }
    for (onnx::Tensor& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (Value& value : *graph.mutable_value_info()) rename(*value.mutable_name());
    for (int i = 0; &graph != &main && i < graph.output_size(); ++i)
      rename(*graph.mutable_output(i)->mutable_name());
  });
  return inner;
}

void AddCast(Graph& graph, const std::string& from, const std::string& to, DataType type) {
  Node& node = *graph.add_node();
  node.set_op_type("Cast");
  node.add_input(from);
  node.add_output(to);
  onnx::AddAttribute(node, "to", static_cast<int64_t>(type));
}

void SetType(Values& values, const std::string& name, DataType type) {
  Find(values, name)
      ->mutable_type()
      ->mutable_tensor_type()
      ->set_elem_type(static_cast<int32_t>(type));
}

}  // namespace

const TensorInfo& Named(const std::vector<TensorInfo>& infos, const std::string& name,
                        std::string_view kind) {
  std::string known;
  for (const TensorInfo& info : infos) {
    if (info.name == name) return info;
    known += std::format("{}{}\"", known.empty() ? "\"" : ", \"", info.name);
  }
  throw Error(Code::kInvalidArgument, "the model has no {} \"{}\"; it has {}", kind,
              Printable(name), known.empty() ? "none" : known);
}

ModelInfo Declared(const onnx::Model& model) {
  ModelInfo info{Printable(model.graph().name()), Printable(model.producer_name())};
  for (const Value& value : model.graph().input()) {
    TensorInfo& input = info.inputs.emplace_back(onnx::Declared(value));
    input.item_shape = WithOneItem(input);
  }
  const std::vector<bool> named_after_batch = onnx::OutputsNamedAfterBatch(model);
  for (const Value& value : model.graph().output()) {
    const bool follows_batch = named_after_batch[info.outputs.size()];
    TensorInfo& output = info.outputs.emplace_back(onnx::Declared(value));
    if (follows_batch || IsFixed(output.shape)) output.item_shape = WithOneItem(output);
  }
  return info;
}

void PickOutputs(onnx::Model& model, const std::vector<std::string>& names) {
  Graph& graph = *model.mutable_graph();
  Values outputs;
  for (const std::string& name : names) {
    const Value* value = Find(*graph.mutable_output(), name);
    if (value == nullptr) value = Find(*graph.mutable_value_info(), name);
    if (value == nullptr)
      Named(Declared(model).outputs, name, "output, or inner tensor of declared type,");
    if (value == nullptr || Find(outputs, name) != nullptr)
      throw Error(Code::kInvalidArgument, "--outputs names \"{}\" twice", name);
    *outputs.Add() = *value;
  }
  graph.mutable_output()->Swap(&outputs);

  // ONNX lists each node after those that feed it.
  std::set<std::string> needed(names.begin(), names.end());
  const auto is_needed = [&](const std::string& name) {
    return !name.empty() && needed.contains(name);
  };
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.output(), is_needed);
  };
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    if (!is_dead(graph.node(i))) AddInputs(*graph.mutable_node(i), needed);
  }
  RemoveIf(*graph.mutable_node(), is_dead);
  RemoveIf(*graph.mutable_initializer(),
           [&](const onnx::Tensor& tensor) { return !is_needed(tensor.name()); });
  RemoveIf(*graph.mutable_value_info(), [&](const Value& value) {
    return !is_needed(value.name()) || Find(*graph.mutable_output(), value.name()) != nullptr;
  });
}

void FixShape(onnx::Model& model, const std::string& input, const Shape& shape) {
  Graph& graph = *model.mutable_graph();
  const std::optional<Shape> declared = Named(Declared(model).inputs, input, "input").shape;
  if (declared && !Fits(shape, *declared)) {
    throw Error(Code::kModelUnusable, "input \"{}\" has shape {}, which {} contradicts", input,
                ShapeText(*declared), ShapeText(shape));
  }
  Value::Shape& own = ShapeOf(*Find(*graph.mutable_input(), input));
  std::map<std::string, int64_t> named;
  for (int i = 0; const int64_t extent : shape) {
    Value::Dimension& dimension = i < own.dim_size() ? *own.mutable_dim(i) : *own.add_dim();
    ++i;
    if (extent == kFreeDimension) continue;
    if (!dimension.dim_param().empty()) named[dimension.dim_param()] = extent;
    dimension.set_dim_value(extent);
  }
  for (Values* values :
       {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (Value& value : *values) {
      if (!value.type().tensor_type().has_shape()) continue;
      for (Value::Dimension& dimension : *ShapeOf(value).mutable_dim()) {
        if (const auto found = named.find(dimension.dim_param()); found != named.end())
          dimension.set_dim_value(found->second);
      }
    }
  }
}

void ConvertInput(onnx::Model& model, const std::string& name, DataType type) {
  const DataType own = Named(Declared(model).inputs, name, "input").type;
  if (own == type) return;
  Graph& graph = *model.mutable_graph();
  AddCast(graph, name, RenameInside(model, name), own);
  std::rotate(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end() - 1,
              graph.mutable_node()->pointer_end());
  SetType(*graph.mutable_input(), name, type);
}

void ConvertOutput(onnx::Model& model, const std::string& name, DataType type) {
  if (Named(Declared(model).outputs, name, "output").type == type) return;
  AddCast(*model.mutable_graph(), RenameInside(model, name), name, type);
  SetType(*model.mutable_graph()->mutable_output(), name, type);
}

}  // namespace npud::npuctl
