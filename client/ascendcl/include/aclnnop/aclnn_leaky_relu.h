/* Negative elements are multiplied by `slope`. */
#ifndef ACLNN_LEAKY_RELU_H_
#define ACLNN_LEAKY_RELU_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(LeakyRelu, const aclTensor* self, const aclScalar* slope, aclTensor* out)
ACLNN_DECLARE(InplaceLeakyRelu, aclTensor* self, const aclScalar* slope)

#endif
