/* Computes self / other, without rounding to a whole number. Tensors broadcast as in NumPy. */
#ifndef ACLNN_DIV_H_
#define ACLNN_DIV_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(Div, const aclTensor* self, const aclTensor* other, aclTensor* out)
ACLNN_DECLARE(Divs, const aclTensor* self, const aclScalar* other, aclTensor* out)
ACLNN_DECLARE(InplaceDiv, aclTensor* self, const aclTensor* other)
ACLNN_DECLARE(InplaceDivs, aclTensor* self, const aclScalar* other)

#endif
