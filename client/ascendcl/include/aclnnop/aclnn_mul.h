/* Computes self * other. Tensors broadcast as in NumPy. */
#ifndef ACLNN_MUL_H_
#define ACLNN_MUL_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(Mul, const aclTensor* self, const aclTensor* other, aclTensor* out)
ACLNN_DECLARE(Muls, const aclTensor* self, const aclScalar* other, aclTensor* out)
ACLNN_DECLARE(InplaceMul, aclTensor* self, const aclTensor* other)
ACLNN_DECLARE(InplaceMuls, aclTensor* self, const aclScalar* other)

#endif
