// Reads, walks and edits ONNX models, for the loader and for npuctl.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "proto/model_format/onnx.pb.h"
#include "proto/model_format/packing.h"

namespace npud::onnx {

// Throws unless `bytes` start with a packed model, or hold exactly one other ONNX model.
Model ParseModel(std::span<const std::byte> bytes);

// Returns the model's packing, or nothing if the model is not packed.
std::optional<Packing> ReadPacking(const Model& model);
// Sets or replaces a metadata entry. An empty value removes the entry.
void SetMetadata(Model& model, std::string_view key, const std::string& value);
// Returns the file of the packed model, which is still ONNX. Equal arguments give equal bytes.
std::string Pack(Model model, const Packing& packing);

// Visits a graph, then its subgraphs.
void ForEachGraph(Graph& graph, const std::function<void(Graph&)>& visit);
// These two visit every node or tensor of a model, including those in subgraphs and functions.
void ForEachNode(Model& model, const std::function<void(Node&)>& visit);
void ForEachTensor(Model& model, const std::function<void(Tensor&)>& visit);

void AddAttribute(Node& node, const std::string& name, int64_t value);
bool IsExternal(const Tensor& tensor);

// Removes the weights that older exports list among the inputs, where an engine cannot fold them.
void DropWeightsFromInputs(Model& model);

// Throws if the model names a file anywhere.
void RefuseFiles(Model& model);

// Returns, for each output, whether its first dimension has the same name as that of an input.
std::vector<bool> OutputsNamedAfterBatch(const Model& model);

// Returns a value's name, type and shape as the file declares them. The item shape is left unset.
TensorInfo Declared(const Value& value);

}  // namespace npud::onnx
