/* Converts each element of `self` to `type`, which must be the type of `out`. */
#ifndef ACLNN_CAST_H_
#define ACLNN_CAST_H_

#include "aclnn/aclnn_base.h"

ACLNN_DECLARE(Cast, const aclTensor* self, aclDataType type, aclTensor* out)

#endif
