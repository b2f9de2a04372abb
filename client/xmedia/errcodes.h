// Translates errors for the modules that return an XMEDIA_ERRCODE_.
#pragma once

#include "client/core/boundary.h"
#include "xmedia_errcode.h"

namespace npud::xmedia {

inline int32_t ErrCode(Code code) {
  switch (code) {
      // clang-format off
    case Code::kNullPointer:     return XMEDIA_ERRCODE_NULL_PTR;
    case Code::kInvalidArgument: return XMEDIA_ERRCODE_INVALID_PARAM;
    case Code::kUnknownHandle:   return XMEDIA_ERRCODE_BAD_ADDRESS;
    case Code::kOutOfMemory:     return XMEDIA_ERRCODE_NOT_ENOUGH_MEMORY;
    case Code::kUnsupported:     return XMEDIA_ERRCODE_NOT_SUPPORT;
    default:                     return XMEDIA_ERRCODE_NOT_READY;
      // clang-format on
  }
}

inline int32_t ReportUnsupported(const char* function) {
  return client::Guarded(function, ErrCode,
                         [] { throw Error(Code::kUnsupported, "it needs the vendor's chip"); });
}

}  // namespace npud::xmedia
