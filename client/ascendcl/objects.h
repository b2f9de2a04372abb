// Defines the opaque types of aclnn/aclnn_base.h.
#pragma once

#include "aclnn/aclnn_base.h"
#include "proto/tensor/elementwise.h"

// Holds a tensor as the program described it. Nothing is checked until an operator uses it.
struct aclTensor {
  npud::DataType type;
  aclFormat format;
  npud::Shape shape;
  npud::Shape strides;
  int64_t offset;
  const void* data;
};

struct aclScalar {
  npud::DataType type;
  npud::elementwise::Scalar value;
};

template <typename Member>
struct aclOwningList {
  std::vector<const Member*> members;
};

struct aclTensorList : aclOwningList<aclTensor> {};
struct aclScalarList : aclOwningList<aclScalar> {};
