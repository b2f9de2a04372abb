#include "client/ascendcl/boundary.h"

#include "aclnn/aclnn_base.h"
#include "npud.h"

namespace npud::ascendcl {

int32_t AclCode(Code code) {
  switch (code) {
      // clang-format off
    case Code::kNullPointer:
    case Code::kUnknownFormat:
    case Code::kInvalidArgument: return ACL_ERROR_INVALID_PARAM;
    case Code::kInputMismatch:   return ACL_ERROR_MODEL_INPUT_NOT_MATCH;
    case Code::kOutputMismatch:  return ACL_ERROR_MODEL_OUTPUT_NOT_MATCH;
    case Code::kUnknownModel:    return ACL_ERROR_INVALID_MODEL_ID;
    case Code::kUnknownTask:
    case Code::kUnknownHandle:   return ACL_ERROR_INVALID_RESOURCE_HANDLE;
    case Code::kUnknownDevice:   return ACL_ERROR_INVALID_DEVICE;
    case Code::kModelSize:       return ACL_ERROR_MODEL_SIZE_INVALID;
    case Code::kModelMalformed:  return ACL_ERROR_PARSE_MODEL;
    case Code::kModelUnusable:   return ACL_ERROR_DESERIALIZE_MODEL;
    case Code::kUnsupportedType: return ACL_ERROR_UNSUPPORTED_DATA_TYPE;
    case Code::kForbidden:
    case Code::kUnsupported:     return ACL_ERROR_FEATURE_UNSUPPORTED;
    case Code::kNotInitialised:  return ACL_ERROR_UNINITIALIZE;
    case Code::kOutOfMemory:     return ACL_ERROR_BAD_ALLOC;
    case Code::kLimit:
    case Code::kQueueFull:       return ACL_ERROR_STORAGE_OVER_LIMIT;
    case Code::kNoFile:
    case Code::kUnreadableFile:  return ACL_ERROR_INVALID_FILE;
    case Code::kUnavailable:
    case Code::kUnauthenticated:
    case Code::kCancelled:       return ACL_ERROR_DRV_FAILURE;
    case Code::kRunFailed:       return ACL_ERROR_RT_FAILURE;
    case Code::kDeadline:        return NPUD_ERR_DEADLINE;
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return ACL_ERROR_INTERNAL_ERROR;
}

int32_t NnCode(Code code) {
  if (code == Code::kNullPointer) return ACLNN_ERR_PARAM_NULLPTR;
  const bool invalid = code == Code::kInvalidArgument || code == Code::kUnsupportedType ||
                       code == Code::kUnknownHandle;
  return invalid ? ACLNN_ERR_PARAM_INVALID : AclCode(code);
}

}  // namespace npud::ascendcl
