// Declares the changes that packing makes to a graph. Every Error thrown names the tensor.
#pragma once

#include "proto/model_format/onnx_model.h"

namespace npud::npuctl {

// Describes the model as its file declares it, with only the item shapes that follow from that.
ModelInfo Declared(const onnx::Model& model);

// Keeps only the outputs `names`, which may be inner tensors of known type, and what they need.
void PickOutputs(onnx::Model& model, const std::vector<std::string>& names);

// Fixes an input's dimensions, except those given as free, and others that share their names.
void FixShape(onnx::Model& model, const std::string& input, const Shape& shape);

// These change the type of an input or an output by adding a cast. The tensor keeps its name.
void ConvertInput(onnx::Model& model, const std::string& name, DataType type);
void ConvertOutput(onnx::Model& model, const std::string& name, DataType type);

// Returns the tensor called `name`, or throws. `kind` is used only in the error message.
const TensorInfo& Named(const std::vector<TensorInfo>& infos, const std::string& name,
                        std::string_view kind);

}  // namespace npud::npuctl
