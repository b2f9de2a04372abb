// Converts errors, pointers and handles between the C APIs and the client core.
#pragma once

#include <cstring>

#include "client/core/core.h"

namespace npud::client {

// Carries a vendor's code, for an error where that is more exact than the vendor's table gives.
class VendorError : public Error {
 public:
  explicit VendorError(int32_t result, std::string_view message)
      : Error(Code::kInvalidArgument, message), result_(result) {}
  template <typename... Values>
    requires(sizeof...(Values) > 0)
  explicit VendorError(int32_t result, FormatString<Values...> format, const Values&... values)
      : VendorError(result, Format(format, values...)) {}

  int32_t result() const { return result_; }

 private:
  int32_t result_;
};

using Translate = int32_t (*)(Code);

// Saves the message for npud_last_error(), prints it if enabled, and returns the vendor's code.
int32_t Report(const char* function, const std::exception& exception, Translate translate);
// Returns the saved message once, and then null until this thread's next failure.
const char* TakeLastError();

// Runs the body of a C function. Returns 0, or the vendor's code for the exception that it reports.
template <typename Body>
int32_t Guarded(const char* function, Translate translate, const Body& body) try {
  body();
  return 0;
} catch (const std::exception& exception) {
  return Report(function, exception, translate);
}

// Runs the body of a C function that returns a value. Returns `otherwise` if the body throws.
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

// Writes a result to a place that may be unaligned, such as a field of a packed struct.
template <typename T>
void Store(T* place, T value) {
  std::memcpy(static_cast<void*>(place), static_cast<const void*>(&value), sizeof value);
}

inline Handle ToHandle(const void* handle) { return Handle{reinterpret_cast<uintptr_t>(handle)}; }
template <typename Pointer = void*>
Pointer ToPointer(Handle handle) {
  return reinterpret_cast<Pointer>(static_cast<uintptr_t>(Raw(handle)));
}

// Returns the options for a job of the calling thread, with that thread's deadline.
JobOptions OptionsFor(uint32_t device, std::optional<Priority> priority = {},
                      bool asynchronous = false);

}  // namespace npud::client
