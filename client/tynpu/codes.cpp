#include "client/tynpu/codes.h"

#include "fhhcp/npu.h"
#include "npud.h"

namespace npud::tynpu {

int32_t NpuCode(Code code) {
  switch (code) {
      // clang-format off
    case Code::kUnknownFormat:   return TY_ERR_NPU_FORMAT_NOT_MATCH;
    case Code::kNullPointer:
    case Code::kInvalidArgument: return TY_ERR_NPU_INVALID_PARAM;
    case Code::kInputMismatch:   return TY_ERR_NPU_MODEL_INPUT_NOT_MATCH;
    case Code::kOutputMismatch:  return TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH;
    case Code::kUnknownModel:
    case Code::kModelUnusable:   return TY_ERR_NPU_INVALID_MODEL;
    case Code::kUnknownTask:     return TY_ERR_NPU_INVALID_TASK;
    case Code::kUnknownHandle:   return TY_ERR_NPU_INVALID_RESOURCE_HANDLE;
    case Code::kUnknownDevice:
    case Code::kUnavailable:
    case Code::kUnauthenticated:
    case Code::kCancelled:       return TY_ERR_NPU_INVALID_DEVICE;
    case Code::kModelSize:       return TY_ERR_NPU_MODEL_SIZE_INVALID;
    case Code::kModelMalformed:  return TY_ERR_NPU_PARSE_MODEL;
    case Code::kUnsupportedType: return TY_ERR_NPU_UNSUPPORTED_DATA_TYPE;
    case Code::kUnsupported:     return TY_ERR_NPU_FEATURE_UNSUPPORTED;
    case Code::kNotInitialised:  return TY_ERR_NPU_UNINITIALIZE;
    case Code::kOutOfMemory:     return NPUD_ERR_OUT_OF_MEMORY;
    case Code::kLimit:           return NPUD_ERR_LIMIT;
    case Code::kQueueFull:       return NPUD_ERR_QUEUE_FULL;
    case Code::kDeadline:        return NPUD_ERR_DEADLINE;
    case Code::kRunFailed:       return NPUD_ERR_RUN_FAILED;
    case Code::kForbidden:       return NPUD_ERR_FORBIDDEN;
    case Code::kNoFile:
    case Code::kUnreadableFile:
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return NPUD_ERR_INTERNAL;
}

int32_t CvCode(Code code) {
  const auto as_int = [](E_TY_CV_Error error) { return static_cast<int32_t>(error); };
  switch (code) {
      // clang-format off
    case Code::kNotInitialised:  return as_int(TY_ERR_CV_UNINITIALIZE);
    case Code::kNullPointer:     return as_int(TY_ERR_CV_NULL_PTR);
    case Code::kUnknownFormat:   return as_int(TY_ERR_CV_NOT_SUPPORT);
    case Code::kInvalidArgument:
    case Code::kInputMismatch:
    case Code::kOutputMismatch:
    case Code::kUnknownHandle:   return as_int(TY_ERR_CV_ILLEGAL_PARAM);
    case Code::kOutOfMemory:
    case Code::kLimit:
    case Code::kQueueFull:
    case Code::kDeadline:        return NpuCode(code);
    default:                     return as_int(TY_ERR_CV_EXEC_FAIL);
      // clang-format on
  }
}

}  // namespace npud::tynpu
