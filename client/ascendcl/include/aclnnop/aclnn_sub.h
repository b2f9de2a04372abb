/* Computes self - alpha * other. Tensors broadcast as in NumPy. */
#ifndef ACLNN_SUB_H_
#define ACLNN_SUB_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(Sub, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
              aclTensor* out)
ACLNN_DECLARE(Subs, const aclTensor* self, const aclScalar* other, const aclScalar* alpha,
              aclTensor* out)
ACLNN_DECLARE(InplaceSub, aclTensor* self, const aclTensor* other, const aclScalar* alpha)
ACLNN_DECLARE(InplaceSubs, aclTensor* self, const aclScalar* other, const aclScalar* alpha)

#endif
