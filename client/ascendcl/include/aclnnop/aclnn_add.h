/* Computes self + alpha * other. Tensors broadcast as in NumPy. */
#ifndef ACLNN_ADD_H_
#define ACLNN_ADD_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(Add, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
              aclTensor* out)
ACLNN_DECLARE(Adds, const aclTensor* self, const aclScalar* other, const aclScalar* alpha,
              aclTensor* out)
ACLNN_DECLARE(InplaceAdd, aclTensor* self, const aclTensor* other, const aclScalar* alpha)
ACLNN_DECLARE(InplaceAdds, aclTensor* self, const aclScalar* other, const aclScalar* alpha)

#endif
