/* Pins the headers to the vendor's layouts. The build compiles this as strict C11 and as strict
 * C++11, so it also shows that the headers are valid in both. */
#include <assert.h>
#include <stdalign.h>
#include <stddef.h>

#include "fhhcp/cv.h"
#include "fhhcp/npu.h"
#include "fhhcp/sys.h"
#include "npud.h"
#include "types/vmm_api.h"

#define STRUCT(name, size, alignment) \
  static_assert(sizeof(T_TY_##name) == (size) && alignof(T_TY_##name) == (alignment), #name)
#define FIELD(name, field, offset) static_assert(offsetof(T_TY_##name, field) == (offset), #field)

static_assert(sizeof(E_TY_CV_Error) == 4 && sizeof(FH_BOOL) == 4, "enums have 4 bytes");

STRUCT(Mem, 20, 4);
FIELD(Mem, virAddr, 8);
FIELD(Mem, size, 16);
STRUCT(MemAllocInfo, 16, 4);
FIELD(MemAllocInfo, allocType, 4);
FIELD(MemAllocInfo, shareType, 8);
FIELD(MemAllocInfo, alignByteSize, 12);
STRUCT(MemInfo, 36, 4);
FIELD(MemInfo, mem, 16);
STRUCT(MemSegmentInfo, 292, 4);
FIELD(MemSegmentInfo, memInfo, 4);
STRUCT(Rect, 16, 4);
FIELD(Rect, y, 4);
FIELD(Rect, width, 8);
FIELD(Rect, height, 12);
STRUCT(TensorDesc, 180, 4);
FIELD(TensorDesc, dataType, 128);
FIELD(TensorDesc, format, 132);
FIELD(TensorDesc, numDims, 136);
FIELD(TensorDesc, dims, 140);
STRUCT(ImgDesc, 36, 4);
FIELD(ImgDesc, picWidth, 4);
FIELD(ImgDesc, picHeight, 8);
FIELD(ImgDesc, picWidthStride, 12);
FIELD(ImgDesc, picHeightStride, 16);
FIELD(ImgDesc, roi, 20);
STRUCT(BlobDesc, 184, 4);
FIELD(BlobDesc, tensor, 4);
FIELD(BlobDesc, img, 4);
FIELD(BlobDesc, reserved, 4);
STRUCT(Image, 56, 4);
FIELD(Image, mem, 36);
STRUCT(ModelIODesc, 47112, 4);
FIELD(ModelIODesc, outputNum, 4);
FIELD(ModelIODesc, in, 8);
FIELD(ModelIODesc, out, 23560);
STRUCT(ModelCommonInfo, 96, 1);
FIELD(ModelCommonInfo, compileDate, 64);
STRUCT(ModelDesc, 47208, 4);
FIELD(ModelDesc, info, 47112);
STRUCT(ModelCfgParam, 4, 4);
STRUCT(TaskCfgParam, 8, 4);
FIELD(TaskCfgParam, reserve, 4);
STRUCT(TaskInput, 204, 4);
FIELD(TaskInput, descIn, 20);
STRUCT(TaskOutput, 20, 4);
STRUCT(OpWeightInfo, 4, 4);
STRUCT(OpWQuaInfo, 4, 4);
STRUCT(OpDesc, 47380, 4);
FIELD(OpDesc, id, 256);
FIELD(OpDesc, numInputs, 260);
FIELD(OpDesc, numOutputs, 264);
FIELD(OpDesc, inputDesc, 268);
FIELD(OpDesc, outputDesc, 23820);
FIELD(OpDesc, weightInfo, 47372);
FIELD(OpDesc, quaInfo, 47376);
STRUCT(Profile, 88, 4);
FIELD(Profile, executeTime, 4);
FIELD(Profile, macUtilRate, 8);
FIELD(Profile, ddrBandWidth, 12);
FIELD(Profile, cycles, 16);
FIELD(Profile, memThroughput, 24);
STRUCT(OpProfileInfo, 344, 4);
FIELD(OpProfileInfo, profile, 256);
STRUCT(NpuHwCapacity, 536, 4);
FIELD(NpuHwCapacity, nuMaxFreq, 4);
FIELD(NpuHwCapacity, vuCurrFreq, 8);
FIELD(NpuHwCapacity, vuMaxFreq, 12);
FIELD(NpuHwCapacity, nuTops, 16);
FIELD(NpuHwCapacity, vuTops, 20);
FIELD(NpuHwCapacity, nuDataFmt, 24);
FIELD(NpuHwCapacity, vuDataFmt, 280);
STRUCT(NpuDrvCapacity, 4, 4);
STRUCT(NpuCapacityInfo, 540, 4);
FIELD(NpuCapacityInfo, driver, 536);
STRUCT(NpuPayLoadInfo, 16, 4);
FIELD(NpuPayLoadInfo, resTaskCnt, 4);
FIELD(NpuPayLoadInfo, allTaskCnt, 8);
FIELD(NpuPayLoadInfo, rate, 12);
STRUCT(OpDumpInfo, 5428, 4);
FIELD(OpDumpInfo, typeMask, 256);
FIELD(OpDumpInfo, numInput, 260);
FIELD(OpDumpInfo, numOutput, 264);
FIELD(OpDumpInfo, weight, 268);
FIELD(OpDumpInfo, quanti, 288);
FIELD(OpDumpInfo, inputs, 308);
FIELD(OpDumpInfo, outputs, 2868);
STRUCT(Mat, 44, 4);
FIELD(Mat, cols, 4);
FIELD(Mat, dataType, 8);
FIELD(Mat, rowStride, 12);
FIELD(Mat, mem, 16);
FIELD(Mat, reserved, 36);
STRUCT(MatMulCfg, 24, 4);
FIELD(MatMulCfg, maxN, 4);
FIELD(MatMulCfg, maxK, 8);
FIELD(MatMulCfg, priority, 12);
FIELD(MatMulCfg, reserved, 16);
