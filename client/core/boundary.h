// Where any of the C APIs meets the client core: errors, pointers and handles.
#pragma once

#include <cstring>

#include "client/core/core.h"

namespace npud::client {

// An error for which the vendor has a more exact code than its table gives.
class VendorError : public Error {
 public:
  VendorError(int32_t result, std::string_view message)
      : Error(Code::kInvalidArgument, message), result_(result) {}
  template <typename... Values>
    requires(sizeof...(Values) > 0)
  VendorError(int32_t result, FormatString<Values...> format, const Values&... values)
      : VendorError(result, Format(format, values...)) {}

  int32_t result() const { return result_; }

 private:
  int32_t result_;
};

using Translate = int32_t (*)(Code);

// Keeps the sentence for npud_last_error(), prints it if that is on, and returns the vendor's code.
int32_t Report(const char* function, const std::exception& exception, Translate translate);
// That sentence, once; then null until the thread's next failure.
const char* TakeLastError();

// The body of a C function. No exception passes.
template <typename Body>
int32_t Guarded(const char* function, Translate translate, const Body& body) try {
  body();
  return 0;
} catch (const std::exception& exception) {
  return Report(function, exception, translate);
}

// For one that returns a value, and `otherwise` if it fails.
template <typename T, typename Body>
T GuardedValue(const char* function, T otherwise, const Body& body) {
  Guarded(function, [](Code) { return -1; }, [&] { otherwise = body(); });
  return otherwise;
}

template <typename T>
T* Required(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw Error(Code::kNullPointer, "{} is null", name);
  return pointer;
}

// For results whose place may lie in a packed struct.
template <typename T>
void Store(T* place, T value) {
  std::memcpy(static_cast<void*>(place), &value, sizeof value);
}

inline Handle ToHandle(const void* handle) { return Handle{reinterpret_cast<uintptr_t>(handle)}; }
template <typename Pointer = void*>
Pointer ToPointer(Handle handle) {
  return reinterpret_cast<Pointer>(static_cast<uintptr_t>(Raw(handle)));
}

// The options of a job that this thread submits now.
JobOptions OptionsFor(uint32_t device, std::optional<Priority> priority = {},
                      bool asynchronous = false);

}  // namespace npud::client
