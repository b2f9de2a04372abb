#include "client/xmedia/boundary.h"

#include "npud.h"

namespace npud::xmedia {

int32_t ClCode(Code code) {
  switch (code) {
      // clang-format off
    case Code::kNullPointer:
    case Code::kUnknownFormat:
    case Code::kUnknownHandle:
    case Code::kUnknownTask:
    case Code::kInvalidArgument: return XMEDIA_CL_INVALID_VALUE;
    case Code::kInputMismatch:
    case Code::kOutputMismatch:  return XMEDIA_CL_INVALID_BUFFER_SIZE;
    case Code::kUnknownModel:
    case Code::kModelSize:
    case Code::kModelMalformed:  return XMEDIA_CL_INVALID_MODEL;
    case Code::kModelUnusable:
    case Code::kUnsupportedType:
    case Code::kUnsupported:     return XMEDIA_CL_ERROR_MODEL_TYPE;
    case Code::kUnknownDevice:
    case Code::kUnavailable:
    case Code::kUnauthenticated:
    case Code::kCancelled:       return XMEDIA_CL_INVALID_DEVICE;
    case Code::kNotInitialised:  return XMEDIA_CL_INVALID_UNINIT;
    case Code::kOutOfMemory:     return XMEDIA_CL_OUT_OF_HOST_MEMORY;
    case Code::kNoFile:          return XMEDIA_CL_NOT_FIND_FILE;
    case Code::kUnreadableFile:  return XMEDIA_CL_READ_MODEL_FAIL;
    case Code::kLimit:
    case Code::kQueueFull:
    case Code::kForbidden:       return XMEDIA_CL_INVALID_OPERATION;
    case Code::kDeadline:        return NPUD_ERR_DEADLINE;
    case Code::kRunFailed:
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return XMEDIA_CL_CALL_INTERFUNC_ERR;
}

}  // namespace npud::xmedia
