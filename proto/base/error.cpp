#include "proto/base/error.h"

#include <cerrno>
#include <new>
#include <system_error>

namespace npud {

Code CodeOf(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return error->code();
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&exception) != nullptr;
  return no_memory ? Code::kOutOfMemory : Code::kInternal;
}

Error AsError(const std::exception& exception) {
  return Error(CodeOf(exception), exception.what());
}

Error SystemError(std::string_view action) {
  const int number = errno;
  Code code = Code::kInternal;
  if (number == ENOMEM || number == ENOSPC) code = Code::kOutOfMemory;
  if (number == EMFILE || number == ENFILE) code = Code::kLimit;
  if (number == EFAULT) code = Code::kInvalidArgument;
  return Error(code, "cannot {}: {}", action, std::generic_category().message(number));
}

}  // namespace npud
