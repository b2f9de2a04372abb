/* Declares the operands of the aclnn operators.
 *
 * An operator has two phases. aclnnXGetWorkspaceSize checks the operands and copies their
 * descriptions into an executor; the size is always 0. aclnnX uses up the executor, and queues the
 * work. docs/ascendcl.md has the rules for types and views. */
#ifndef ACLNN_BASE_H_
#define ACLNN_BASE_H_

#include "acl/acl_base.h"

typedef int aclnnStatus;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_INNER_TILING_ERROR 561002

typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;
typedef struct aclOpExecutor aclOpExecutor;

/* These copy their arrays, and return null on failure. Strides and the offset count elements; null
 * strides mean a dense view. The view is checked against its allocation, and not against `storage`.
 */
ACL_API aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType type,
                                   const int64_t* strides, int64_t offset, aclFormat format,
                                   const int64_t* storage, uint64_t storage_rank, void* data);
ACL_API aclScalar* aclCreateScalar(void* value, aclDataType type);
ACL_API aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
ACL_API aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count);
ACL_API aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
/* A list owns its members. */
ACL_API aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count);
ACL_API aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count);

/* None of these frees device memory. */
ACL_API aclnnStatus aclDestroyTensor(const aclTensor* object);
ACL_API aclnnStatus aclDestroyScalar(const aclScalar* object);
ACL_API aclnnStatus aclDestroyIntArray(const aclIntArray* object);
ACL_API aclnnStatus aclDestroyFloatArray(const aclFloatArray* object);
ACL_API aclnnStatus aclDestroyBoolArray(const aclBoolArray* object);
ACL_API aclnnStatus aclDestroyTensorList(const aclTensorList* object);
ACL_API aclnnStatus aclDestroyScalarList(const aclScalarList* object);
/* Destroys an executor that will not be launched. */
ACL_API aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

/* Declares both phases of an operator that takes the given operands. */
#define ACLNN_DECLARE(name, ...)                                                           \
  ACL_API aclnnStatus aclnn##name##GetWorkspaceSize(__VA_ARGS__, uint64_t* size,           \
                                                    aclOpExecutor** executor);             \
  ACL_API aclnnStatus aclnn##name(void* workspace, uint64_t size, aclOpExecutor* executor, \
                                  aclrtStream stream);

#endif
