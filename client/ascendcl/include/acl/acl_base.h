/* Declares the types, codes and data buffers of AscendCL, as npud serves it.
 *
 * The API is compatible in source but not in binary: some values are npud's own. Every function is
 * thread-safe, unless two threads change one dataset, buffer or description. After a failure,
 * aclGetRecentErrMsg() says why. */
#ifndef ACL_BASE_H_
#define ACL_BASE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define ACL_API extern "C" __attribute__((visibility("default")))
#else
#define ACL_API __attribute__((visibility("default")))
#endif

typedef int aclError;
typedef void* aclrtStream;
typedef void* aclrtContext;
typedef void* aclrtEvent;
typedef uint16_t aclFloat16;
typedef struct aclDataBuffer aclDataBuffer;

#define ACL_SUCCESS 0
#define ACL_ERROR_NONE 0
#define ACL_ERROR_INVALID_PARAM 100000
#define ACL_ERROR_UNINITIALIZE 100001
#define ACL_ERROR_REPEAT_INITIALIZE 100002
#define ACL_ERROR_INVALID_FILE 100003
#define ACL_ERROR_WRITE_FILE 100004
#define ACL_ERROR_INVALID_FILE_SIZE 100005
#define ACL_ERROR_PARSE_FILE 100006
#define ACL_ERROR_INVALID_MODEL_ID 100011
#define ACL_ERROR_DESERIALIZE_MODEL 100012
#define ACL_ERROR_PARSE_MODEL 100013
#define ACL_ERROR_READ_MODEL_FAILURE 100014
#define ACL_ERROR_MODEL_SIZE_INVALID 100015
#define ACL_ERROR_MODEL_MISSING_ATTR 100016
#define ACL_ERROR_MODEL_INPUT_NOT_MATCH 100017
#define ACL_ERROR_MODEL_OUTPUT_NOT_MATCH 100018
#define ACL_ERROR_MODEL_NOT_DYNAMIC 100019
#define ACL_ERROR_OP_TYPE_NOT_MATCH 100020
#define ACL_ERROR_OP_INPUT_NOT_MATCH 100021
#define ACL_ERROR_OP_OUTPUT_NOT_MATCH 100022
#define ACL_ERROR_OP_ATTR_NOT_MATCH 100023
#define ACL_ERROR_OP_NOT_FOUND 100024
#define ACL_ERROR_OP_LOAD_FAILED 100025
#define ACL_ERROR_UNSUPPORTED_DATA_TYPE 100026
#define ACL_ERROR_FORMAT_NOT_MATCH 100027
#define ACL_ERROR_REPEAT_FINALIZE 100037
#define ACL_ERROR_BAD_ALLOC 200000
#define ACL_ERROR_API_NOT_SUPPORT 200001
#define ACL_ERROR_INVALID_DEVICE 200002
#define ACL_ERROR_MEMORY_ADDRESS_UNALIGNED 200003
#define ACL_ERROR_RESOURCE_NOT_MATCH 200004
#define ACL_ERROR_INVALID_RESOURCE_HANDLE 200005
#define ACL_ERROR_FEATURE_UNSUPPORTED 200006
#define ACL_ERROR_STORAGE_OVER_LIMIT 300000
#define ACL_ERROR_INTERNAL_ERROR 500000
#define ACL_ERROR_FAILURE 500001
#define ACL_ERROR_GE_FAILURE 500002
#define ACL_ERROR_RT_FAILURE 500003
#define ACL_ERROR_DRV_FAILURE 500004

typedef enum aclDataType {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_STRING = 13,
  ACL_COMPLEX64 = 14,
  ACL_COMPLEX128 = 15,
  ACL_BF16 = 16,
  ACL_INT4 = 17,
  ACL_COMPLEX32 = 18
} aclDataType;

typedef enum aclFormat {
  ACL_FORMAT_UNDEFINED = -1,
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_NHWC = 1,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_NC1HWC0 = 3,
  ACL_FORMAT_FRACTAL_Z = 4,
  ACL_FORMAT_FRACTAL_NZ = 5,
  ACL_FORMAT_NCL = 6,
  ACL_FORMAT_NCDHW = 7,
  ACL_FORMAT_NDHWC = 8,
  ACL_FORMAT_NDC1HWC0 = 9
} aclFormat;

/* Returns the message of this thread's latest failure once, and then null. */
ACL_API const char* aclGetRecentErrMsg(void);
ACL_API const char* aclrtGetSocName(void);

/* Returns an element's size in bytes, or 0 for a type that does not fill whole bytes. */
ACL_API size_t aclDataTypeSize(aclDataType type);
ACL_API float aclFloat16ToFloat(aclFloat16 value);
ACL_API aclFloat16 aclFloatToFloat16(float value);

/* A data buffer does not own its memory, which may be the device's or the host's. */
ACL_API aclDataBuffer* aclCreateDataBuffer(void* data, size_t size);
ACL_API aclError aclDestroyDataBuffer(const aclDataBuffer* buffer);
ACL_API aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size);
ACL_API void* aclGetDataBufferAddr(const aclDataBuffer* buffer);
ACL_API size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer);
ACL_API uint32_t aclGetDataBufferSize(const aclDataBuffer* buffer);

#endif
