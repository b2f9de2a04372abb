// Defines npud's one error type. Each front end and each vendor API maps its codes in one table.
#pragma once

#include <cstdint>
#include <expected>
#include <stdexcept>
#include <utility>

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
  kUnknownHandle,  // The handle names no job, block or client.
  kUnknownDevice,
  kModelSize,
  kModelMalformed,
  kModelUnusable,
  kUnsupportedType,
  kUnsupported,
  kOutOfMemory,
  kLimit,
  kQueueFull,  // The call may be retried.
  kDeadline,
  kCancelled,
  kRunFailed,
  kUnavailable,  // The call may be retried.
  kNotInitialised,
  kNullPointer,
  kUnknownFormat,  // The pixel format is unknown.
  kUnauthenticated,
  kForbidden,
  kNoFile,
  kUnreadableFile,
};

class Error : public std::runtime_error {
 public:
  // A message is one sentence that names the thing, the limit or expectation, and what to do.
  explicit Error(Code code, std::string_view message)
      : std::runtime_error(std::string(message)), code_(code) {}
  template <typename... Values>
    requires(sizeof...(Values) > 0)
  explicit Error(Code code, FormatString<Values...> format, const Values&... values)
      : Error(code, Format(format, values...)) {}

  Code code() const { return code_; }

 private:
  Code code_;
};

// This is the result of a call whose failure is normal, such as a lookup that may miss.
template <typename T>
using Result = std::expected<T, Error>;

// Returns the value, or throws the error.
template <typename T>
T ValueOrThrow(Result<T> result) {
  if (!result) throw Error(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// These two convert any exception, at the boundaries that no exception may cross.
Code CodeOf(const std::exception& exception);
Error AsError(const std::exception& exception);

// Returns an Error for the current `errno`, whose message starts with "cannot `action`".
Error SystemError(std::string_view action);

}  // namespace npud
