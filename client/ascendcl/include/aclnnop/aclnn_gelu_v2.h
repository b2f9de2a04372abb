/* Computes GELU. Mode 0 is exact, like Gelu, and mode 1 is the approximation by tanh. */
#ifndef ACLNN_GELU_V2_H_
#define ACLNN_GELU_V2_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(GeluV2, const aclTensor* self, int64_t mode, aclTensor* out)

#endif
