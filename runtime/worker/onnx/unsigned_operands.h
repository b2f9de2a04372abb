// Rewrites the 8-bit products that mix a signed and an unsigned operand, so that both are unsigned.
// Adding 128 to an operand and to its zero point leaves their difference, and so every result, as
// it was.
#pragma once

#include "proto/model_format/onnx_model.h"

namespace npud::onnx {

// Returns whether the model has an operator that multiplies 8-bit integers, anywhere.
bool HasIntegerProducts(Model& model);

// Lists the products' computed operands in `value_info`, without types. The engine fills those in
// when it saves the model.
void ListOperands(Model& model);

// The model must have no functions, and must state the type of each operand. Constants get unsigned
// copies, and other operands are converted at run time. Other readers keep the signed tensors.
void MakeOperandsUnsigned(Model& model);

}  // namespace npud::onnx
