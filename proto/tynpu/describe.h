// Between the vendor's descriptions and ours.
#pragma once

#include <span>
#include <string>

#include "fhhcp/npu.h"
#include "proto/tensor/image.h"

namespace npud::tynpu {

// Cuts the text to fit, and clears the rest of the field.
void StoreText(std::span<char> field, std::string_view text);

// Throws for a size, a type or a rank that the vendor's structs cannot hold.
void Describe(const ModelInfo& model, T_TY_ModelDesc& description);

// Of a tensor inside a model, as nearly as the struct can hold it.
T_TY_TensorDesc DescribeInner(const TensorInfo& info);

// The names of the vendor's element types, between commas.
std::string TypeNames();

// These throw for a value that we do not have.
DataType ToType(E_TY_DataType type);
Image ToImage(const T_TY_ImgDesc& description);

T_TY_ImgDesc FromImage(const Image& image);

}  // namespace npud::tynpu
