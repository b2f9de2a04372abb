// Reading and walking ONNX files, for the loader and for npuctl.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "proto/model_format/onnx.pb.h"
#include "proto/model_format/packing.h"

namespace npud::onnx {

// Throws unless the bytes start with a packed model, or are all of any other ONNX model.
Model ParseModel(std::span<const std::byte> bytes);

// Nothing if the model is not packed.
std::optional<Packing> ReadPacking(const Model& model);
// An empty value removes the entry.
void SetMetadata(Model& model, std::string_view key, const std::string& value);
// A packed model's file, which is still ONNX. Equal arguments give equal bytes.
std::string Pack(Model model, const Packing& packing);

// Visits a graph, then its subgraphs.
void ForEachGraph(Graph& graph, const std::function<void(Graph&)>& visit);
// These reach every place that the format has, functions included.
void ForEachNode(Model& model, const std::function<void(Node&)>& visit);
void ForEachTensor(Model& model, const std::function<void(Tensor&)>& visit);

void AddAttribute(Node& node, const std::string& name, int64_t value);
bool IsExternal(const Tensor& tensor);

// Older exports list their weights among the inputs, which keeps an engine from folding them.
void DropWeightsFromInputs(Model& model);

// Throws if the model names a file anywhere.
void RefuseFiles(Model& model);

// For each output, whether the model gives its first dimension the name of an input's.
std::vector<bool> OutputsNamedAfterBatch(const Model& model);

// As the file declares it, without an item shape.
TensorInfo Declared(const Value& value);

}  // namespace npud::onnx
