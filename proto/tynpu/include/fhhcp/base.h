/* The types that the TY_NPU API is made of. Valid C11 and C++11.
 *
 * Names, values and layouts are those of the vendor's version 1.1.10, misspellings included. No
 * struct holds a pointer and all are packed to 4 bytes, so 32-bit and 64-bit programs agree. */
#ifndef TY_BASE_H_
#define TY_BASE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TY_NPU_MAJOR_VERSION 1
#define TY_NPU_MINOR_VERSION 1
#define TY_NPU_PATCH_VERSION 10

#define TY_NPU_FUNC_VISIBILITY __attribute__((visibility("default")))

#define TY_NPU_MAX_TENSOR_NAME_LEN 128
#define TY_NPU_MAX_TENSOR_DIM_CNT 5
#define TY_NPU_MODLE_BLOB_MAX_INPUT_NUM 128
#define TY_NPU_MODLE_BLOB_MAX_OUTPUT_NUM 128
#define TY_NPU_MEM_MAX_SEGMENT_NUM 8
#define TY_NPU_OPTYPE_STRING_MAX_LEN 256U

typedef uint32_t TY_Error;

/* npud.h adds a few codes, and a sentence for each failure. */
typedef enum {
  TY_NPU_SUCCESS = 0,
  TY_ERR_NPU_INVALID_PARAM = 100000, /* a null pointer, or a value out of range */
  TY_ERR_NPU_UNINITIALIZE = 100001,  /* TY_NPU_SysInit has not been called */
  TY_ERR_NPU_REPEAT_INITIALIZE = 100002,
  TY_ERR_NPU_INVALID_FILE = 100003,
  TY_ERR_NPU_WRITE_FILE = 100004,
  TY_ERR_NPU_INVALID_FILE_SIZE = 100005,
  TY_ERR_NPU_PARSE_FILE = 100006,
  TY_ERR_NPU_INVALID_MODEL = 100011,      /* an unknown handle, or a model that cannot run here */
  TY_ERR_NPU_INVALID_TASK = 100012,       /* an unknown handle */
  TY_ERR_NPU_PARSE_MODEL = 100013,        /* truncated, or not ONNX */
  TY_ERR_NPU_MODEL_SIZE_INVALID = 100015, /* empty, or past the limit */
  TY_ERR_NPU_MODEL_INPUT_NOT_MATCH = 100017,  /* a wrong count, or a short buffer */
  TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH = 100018, /* likewise */
  TY_ERR_NPU_UNSUPPORTED_DATA_TYPE = 100026,
  TY_ERR_NPU_FORMAT_NOT_MATCH = 100027,
  TY_ERR_NPU_REPEAT_FINALIZE = 100037,
  TY_ERR_NPU_API_NOT_SUPPORT = 200001,
  TY_ERR_NPU_INVALID_DEVICE = 200002, /* no such device, or no daemon */
  TY_ERR_NPU_MEMORY_ADDRESS_UNALIGNED = 200003,
  TY_ERR_NPU_RESOURCE_NOT_MATCH = 200004,
  TY_ERR_NPU_INVALID_RESOURCE_HANDLE = 200005, /* an unknown job or block */
  TY_ERR_NPU_FEATURE_UNSUPPORTED = 200006,     /* such as a free dimension */
} E_TY_NPU_Error;

/* These two do not fit an int, and are negative once returned as int32_t. */
__extension__ typedef enum {
  TY_CV_SUCCESS = 0,
  TY_ERR_CV_UNINITIALIZE = 0xA01D8001,
  TY_ERR_CV_REPEAT_INITIALIZE = 0xA01D8002,
  TY_ERR_CV_ILLEGAL_PARAM = 0xA01D8003,
  TY_ERR_CV_NULL_PTR = 0xA01D8004,
  TY_ERR_CV_NOT_SUPPORT = 0xA01D8005,
  TY_ERR_CV_EXEC_FAIL = 0xA01D8006,
  TY_ERR_CV_REPEAT_EXIT = 0xA01D8007,
} E_TY_CV_Error;

__extension__ typedef enum {
  TY_IVE_SUCCESS = 0,
  TY_ERR_IVE_UNINITIALIZE = 0xA01D8001,
  TY_ERR_IVE_REPEAT_INITIALIZE = 0xA01D8002,
  TY_ERR_IVE_ILLEGAL_PARAM = 0xA01D8003,
  TY_ERR_IVE_NULL_PTR = 0xA01D8004,
  TY_ERR_IVE_NOT_SUPPORT = 0xA01D8005,
  TY_ERR_IVE_EXEC_FAIL = 0xA01D8006,
  TY_ERROR_REPEAT_EXIT = 0xA01D8007,
} E_TY_IVE_Error;

typedef enum TY_BOOL_TYPE { E_TY_FALSE = 0, E_TY_TRUE = 1 } E_TY_Bool;

typedef enum TY_EngineType {
  E_TY_AI_CPU = 0,
  E_TY_AI_NPU = 1,
  E_TY_AI_ARM_CPU = 2,
  E_TY_AI_RISCV_CPU = 3,
  E_TY_AI_DSP = 4,
  E_TY_AI_TYPE_BUTT = 5,
} E_TY_EngineType;

/* The position of a device among the daemon's --device flags. */
typedef enum TY_NpuID {
  E_TY_NPU_ID_0 = 0,
  E_TY_NPU_ID_1 = 1,
  E_TY_NPU_ID_2 = 2,
  E_TY_NPU_ID_3 = 3,
  E_TY_NPU_ID_4 = 4,
  E_TY_NPU_ID_5 = 5,
  E_TY_NPU_ID_6 = 6,
  E_TY_NPU_ID_7 = 7,
  E_TY_NPU_ID_8 = 8,
  E_TY_NPU_ID_9 = 9,
  E_TY_NPU_ID_10 = 10,
  E_TY_NPU_ID_11 = 11,
  E_TY_NPU_ID_12 = 12,
  E_TY_NPU_ID_13 = 13,
  E_TY_NPU_ID_14 = 14,
  E_TY_NPU_ID_15 = 15,
  E_TY_NPU_ID_BUTT = 16,
} E_TY_NpuID;

typedef enum TY_MemAllocType {
  E_TY_MEM_VMM_NO_CACHED = 0,
  E_TY_MEM_VMM_CACHED = 1,
  E_TY_MEM_MALLOC = 2, /* ordinary heap */
  E_TY_MEM_ALLOC_TYPE_BUTT = 3,
} E_TY_MemAllocType;

typedef enum TY_MemShareType {
  E_MEM_SHARED = 0,     /* the program may write between runs */
  E_MEM_EXCLUSIVED = 1, /* the program only reads */
  E_MEM_SHARE_TYPE_BUTT = 2,
} E_TY_MemShareType;

typedef enum {
  E_TY_DT_UNDEFINED = -1,
  E_TY_FLOAT = 0,
  E_TY_FLOAT16 = 1,
  E_TY_INT8 = 2,
  E_TY_INT32 = 3,
  E_TY_UINT8 = 4,
  E_TY_INT16 = 6,
  E_TY_UINT16 = 7,
  E_TY_UINT32 = 8,
  E_TY_INT64 = 9,
  E_TY_UINT64 = 10,
  E_TY_DOUBLE = 11,
  E_TY_BOOL = 12, /* one byte */
  E_TY_INT4 = 13, /* two a byte, the first in the low half */
  E_TY_UINT4 = 14,
} E_TY_DataType;

typedef enum {
  E_TY_FORMAT_UNDEFINED = -1,
  E_TY_FORMAT_NCHW = 0,
  E_TY_FORMAT_NHWC = 1,
  E_TY_FORMAT_ND = 2,
  E_TY_FORMAT_NCDHW = 3,
  E_TY_FORMAT_NDHWC = 4,
} E_TY_LayoutFormat;

typedef enum {
  E_TY_BLOB_DATA = 0, /* a tensor */
  E_TY_BLOB_IMAGE = 1,
  E_TY_BLOB_IMAGE_WITH_PRE_PROC = 2, /* an image that the caller describes on each run */
  E_TY_BLOB_TYPE_TY_BUTT = 3,
} E_TY_BLOB_TYPE;

typedef enum {
  E_TY_PIXEL_FORMAT_YUV_400 = 0,            /* grey */
  E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420 = 1, /* NV12 */
  E_TY_PIXEL_FORMAT_YVU_SEMIPLANAR_420 = 2, /* NV21 */
  E_TY_PIXEL_FORMAT_YUYV_PACKED_422 = 7,
  E_TY_PIXEL_FORMAT_UYVY_PACKED_422 = 8,
  E_TY_PIXEL_FORMAT_RGB_888_PACKED = 12,
  E_TY_PIXEL_FORMAT_BGR_888_PACKED = 13,
  E_TY_PIXEL_FORMAT_YVU_PLANAR_444 = 22,
  E_TY_PIXEL_FORMAT_RGB_888_PLANAR = 70,
  E_TY_PIXEL_FORMAT_BGR_888_PLANAR = 71,
  E_TY_PIXEL_FORMAT_S8C1 = 76,
  E_TY_PIXEL_FORMAT_S8C2_PACKAGE = 77,
  E_TY_PIXEL_FORMAT_S8C2_PLANAR = 78,
  E_TY_PIXEL_FORMAT_S16C1 = 79,
  E_TY_PIXEL_FORMAT_U8C1 = 80,
  E_TY_PIXEL_FORMAT_U16C1 = 81,
  E_TY_PIXEL_FORMAT_S32C1 = 82,
  E_TY_PIXEL_FORMAT_U32C1 = 83,
  E_TY_PIXEL_FORMAT_U64C1 = 84,
  E_TY_PIXEL_FORMAT_S64C1 = 85,
  E_TY_PIXEL_FORMAT_YUV_PLANAR_444 = 1002,
  E_TY_PIXEL_FORMAT_BUTT = 1004,
} E_TY_PixelFormat;

#pragma pack(push, 4)

/* A buffer. Any part of a pool block (types/vmm_api.h) is used in place, and may be named by
 * either address. Other memory is named by virAddr, and is copied. */
typedef struct TY_Mem {
  uint64_t phyAddr;
  uint64_t virAddr;
  uint32_t size; /* in bytes */
} T_TY_Mem;

typedef struct TY_MemAllocInfo {
  int32_t size;
  E_TY_MemAllocType allocType;
  E_TY_MemShareType shareType;
  uint32_t alignByteSize;
} T_TY_MemAllocInfo;

/* What the library asks for, and what the program has allocated for that. */
typedef struct TY_MemInfo {
  T_TY_MemAllocInfo allocInfo;
  T_TY_Mem mem;
} T_TY_MemInfo;

typedef struct TY_MemSegmentInfo {
  int32_t segNum;
  T_TY_MemInfo memInfo[TY_NPU_MEM_MAX_SEGMENT_NUM];
} T_TY_MemSegmentInfo;

typedef struct TY_Rect {
  int32_t x;
  int32_t y;
  int32_t width;
  int32_t height;
} T_TY_Rect;

/* A dense, row-major tensor. A scalar has no dimensions. */
typedef struct TY_TensorDesc {
  char name[TY_NPU_MAX_TENSOR_NAME_LEN];
  E_TY_DataType dataType;
  E_TY_LayoutFormat format;
  int32_t numDims;
  int64_t dims[TY_NPU_MAX_TENSOR_DIM_CNT];
} T_TY_TensorDesc;

/* Sizes and strides count pixels. A ROI of zeros is the whole image. */
typedef struct TY_ImgDesc {
  E_TY_PixelFormat picFormat;
  int32_t picWidth;
  int32_t picHeight;
  int32_t picWidthStride;
  int32_t picHeightStride;
  T_TY_Rect roi;
} T_TY_ImgDesc;

typedef struct {
  E_TY_BLOB_TYPE type;
  union {
    T_TY_TensorDesc tensor;
    T_TY_ImgDesc img;
    int32_t reserved;
  };
} T_TY_BlobDesc;

typedef struct TY_Image {
  T_TY_ImgDesc desc;
  T_TY_Mem mem;
} T_TY_Image;

#pragma pack(pop)

#ifdef __cplusplus
}
#endif

#endif /* TY_BASE_H_ */
