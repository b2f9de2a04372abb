// Maps an error's code to its gRPC and HTTP statuses.
#pragma once

#include <grpc/status.h>

#include "proto/base/error.h"

namespace npud {

struct Statuses {
  grpc_status_code grpc;
  unsigned http;
};

constexpr Statuses StatusesOf(Code code) {
  switch (code) {
      // clang-format off
    case Code::kInvalidArgument:
    case Code::kInputMismatch:
    case Code::kOutputMismatch:
    case Code::kModelSize:
    case Code::kModelMalformed:
    case Code::kModelUnusable:
    case Code::kNullPointer:
    case Code::kUnknownFormat:
    case Code::kRunFailed:       return {GRPC_STATUS_INVALID_ARGUMENT, 400};
    case Code::kUnknownModel:
    case Code::kUnknownTask:
    case Code::kUnknownHandle:
    case Code::kUnknownDevice:   return {GRPC_STATUS_NOT_FOUND, 404};
    case Code::kUnsupportedType:
    case Code::kUnsupported:     return {GRPC_STATUS_UNIMPLEMENTED, 400};
    case Code::kOutOfMemory:
    case Code::kLimit:
    case Code::kQueueFull:       return {GRPC_STATUS_RESOURCE_EXHAUSTED, 429};
    case Code::kDeadline:        return {GRPC_STATUS_DEADLINE_EXCEEDED, 504};
    case Code::kCancelled:       return {GRPC_STATUS_CANCELLED, 503};
    case Code::kUnavailable:     return {GRPC_STATUS_UNAVAILABLE, 503};
    case Code::kNotInitialised:  return {GRPC_STATUS_FAILED_PRECONDITION, 400};
    case Code::kUnauthenticated: return {GRPC_STATUS_UNAUTHENTICATED, 401};
    case Code::kForbidden:       return {GRPC_STATUS_PERMISSION_DENIED, 403};
    case Code::kNoFile:
    case Code::kUnreadableFile:
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return {GRPC_STATUS_INTERNAL, 500};
}

}  // namespace npud
