// A model's description in the vendor's terms.
#pragma once

#include <string>

#include "fhhcp/npu.h"
#include "proto/core/tensor.h"

namespace npud::tynpu {

// Throws for a type or a rank that the vendor's structs cannot hold.
void Describe(const ModelInfo& model, T_TY_ModelDesc& description);

// The names of the element types that they can, between commas.
std::string TypeNames();

}  // namespace npud::tynpu
