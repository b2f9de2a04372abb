// Converts between TY_NPU's descriptions of models, tensors and images and npud's own.
#pragma once

#include <span>
#include <string>

#include "fhhcp/npu.h"
#include "proto/tensor/image.h"

namespace npud::tynpu {

// Copies `text` into a C string field, cut to fit, and clears the rest of the field.
void StoreText(std::span<char> field, std::string_view text);

// Throws for a size, a type or a rank that the vendor's structs cannot hold.
void Describe(const ModelInfo& model, T_TY_ModelDesc& description);

// Describes a tensor inside a model, as nearly as the vendor's struct allows.
T_TY_TensorDesc DescribeInner(const TensorInfo& info);

// Returns the names of the vendor's element types, separated by commas.
std::string TypeNames();

// These two throw for a data type or a pixel format that npud does not support.
DataType ToType(E_TY_DataType type);
Image ToImage(const T_TY_ImgDesc& description);

T_TY_ImgDesc FromImage(const Image& image);

}  // namespace npud::tynpu
