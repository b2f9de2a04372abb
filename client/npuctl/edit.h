// The changes that packing makes to a model's graph. All throw an Error that names the tensor.
#pragma once

#include "proto/model_format/onnx_model.h"

namespace npud::npuctl {

// As the file declares it, with the item shapes that follow from that alone.
ModelInfo Declared(const onnx::Model& model);

// Keeps these outputs, which may be inner tensors of known type, and only what they need.
void PickOutputs(onnx::Model& model, const std::vector<std::string>& names);

// Fixes an input's dimensions, except those given as free, and others that share their names.
void FixShape(onnx::Model& model, const std::string& input, const Shape& shape);

// These keep the name, and add a cast behind or before it.
void ConvertInput(onnx::Model& model, const std::string& name, DataType type);
void ConvertOutput(onnx::Model& model, const std::string& name, DataType type);

// The one called `name`. `kind` is for the message.
const TensorInfo& Named(const std::vector<TensorInfo>& infos, const std::string& name,
                        std::string_view kind);

}  // namespace npud::npuctl
