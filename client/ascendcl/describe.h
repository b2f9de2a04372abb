// Converts between AscendCL's data types and npud's.
#pragma once

#include "acl/acl_base.h"
#include "proto/tensor/tensor.h"

namespace npud::ascendcl {

// Each returns the undefined type for a type that the other side lacks.
DataType ToType(aclDataType type);
aclDataType FromType(DataType type);

// Throws for a size or a type that the API cannot describe.
void CheckModel(const ModelInfo& model);

}  // namespace npud::ascendcl
