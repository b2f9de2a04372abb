#include "client/core/boundary.h"

#include <cstdio>

#include "npud.h"

namespace npud::client {
namespace {

// These have no destructors, so they can still be used while a thread or the process exits.
thread_local std::array<char, 1200> last_error{};
thread_local bool last_error_is_new = false;
thread_local uint64_t deadline_us = 0;
std::atomic<bool> print_errors = true;

}  // namespace

int32_t Report(const char* function, const std::exception& exception, Translate translate) {
  const Code code = CodeOf(exception);
  std::snprintf(last_error.data(), last_error.size(), "%s", exception.what());
  last_error_is_new = true;
  if (print_errors && code != Code::kQueueFull && code != Code::kDeadline) {
    // NOLINTNEXTLINE(modernize-use-std-print): GCC 12 lacks it.
    std::fprintf(stderr, "npud: %s: %s\n", function, last_error.data());
  }
  const auto* refusal = dynamic_cast<const VendorError*>(&exception);
  return refusal != nullptr ? refusal->result() : translate(code);
}

const char* TakeLastError() {
  return std::exchange(last_error_is_new, false) ? last_error.data() : nullptr;
}

JobOptions OptionsFor(uint32_t device, std::optional<Priority> priority, bool asynchronous) {
  return {device, priority, asynchronous, deadline_us};
}

}  // namespace npud::client

const char* npud_last_error() { return npud::client::last_error.data(); }

void npud_print_errors(int32_t enable) { npud::client::print_errors = enable != 0; }

void npud_set_deadline(uint64_t microseconds) { npud::client::deadline_us = microseconds; }
