// The one error type. Each front door and each vendor API maps its code in one table.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "proto/base/text.h"

namespace npud {

// The values cross the wire: add new ones at the end.
enum class Code : uint32_t {
  kOk = 0,
  kInternal,
  kInvalidArgument,
  kInputMismatch,
  kOutputMismatch,
  kUnknownModel,
  kUnknownTask,
  kUnknownHandle,  // of a job, a block or a client
  kUnknownDevice,
  kModelSize,
  kModelMalformed,
  kModelUnusable,
  kUnsupportedType,
  kUnsupported,
  kOutOfMemory,
  kLimit,
  kQueueFull,  // worth retrying
  kDeadline,
  kCancelled,
  kRunFailed,
  kUnavailable,  // worth retrying
  kNotInitialised,
  kNullPointer,
  kUnknownFormat,  // of pixels
  kUnauthenticated,
  kForbidden,
  kNoFile,
  kUnreadableFile,
};

class Error : public std::runtime_error {
 public:
  // The parts make one sentence: the thing, the limit or expectation, and what to do.
  template <typename... Parts>
  explicit Error(Code code, const Parts&... parts)
      : std::runtime_error(Text(parts...)), code_(code) {}

  Code code() const { return code_; }

 private:
  Code code_;
};

// For the boundaries that no exception may cross.
Code CodeOf(const std::exception& exception);
Error AsError(const std::exception& exception);

// The failure in `errno` of a system call that was meant to do `action`.
Error SystemError(std::string_view action);

}  // namespace npud
