#include "client/tynpu/boundary.h"

#include <cstdio>

#include "npud.h"

namespace npud::tynpu {
namespace {

// Plain data, so that it works while a thread or the process exits.
thread_local std::array<char, 1200> last_error{};
thread_local uint64_t deadline_us = 0;
std::atomic<bool> print_errors = true;

int32_t VendorCode(Code code) {
  switch (code) {
    // clang-format off
    case Code::kInvalidArgument: return TY_ERR_NPU_INVALID_PARAM;
    case Code::kInputMismatch:   return TY_ERR_NPU_MODEL_INPUT_NOT_MATCH;
    case Code::kOutputMismatch:  return TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH;
    case Code::kUnknownModel:
    case Code::kModelUnusable:   return TY_ERR_NPU_INVALID_MODEL;
    case Code::kUnknownTask:     return TY_ERR_NPU_INVALID_TASK;
    case Code::kUnknownHandle:   return TY_ERR_NPU_INVALID_RESOURCE_HANDLE;
    case Code::kUnknownDevice:
    case Code::kUnavailable:
    case Code::kCancelled:       return TY_ERR_NPU_INVALID_DEVICE;
    case Code::kModelSize:       return TY_ERR_NPU_MODEL_SIZE_INVALID;
    case Code::kModelMalformed:  return TY_ERR_NPU_PARSE_MODEL;
    case Code::kUnsupportedType: return TY_ERR_NPU_UNSUPPORTED_DATA_TYPE;
    case Code::kUnsupported:     return TY_ERR_NPU_FEATURE_UNSUPPORTED;
    case Code::kNotInitialised:  return TY_ERR_NPU_UNINITIALIZE;
    case Code::kOutOfMemory:     return NPUD_ERR_OUT_OF_MEMORY;
    case Code::kLimit:           return NPUD_ERR_LIMIT;
    case Code::kQueueFull:       return NPUD_ERR_QUEUE_FULL;
    case Code::kDeadline:        return NPUD_ERR_DEADLINE;
    case Code::kRunFailed:       return NPUD_ERR_RUN_FAILED;
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return NPUD_ERR_INTERNAL;
}

}  // namespace

int32_t Fail(const char* function, const std::exception& exception) {
  const Code code = CodeOf(exception);
  std::snprintf(last_error.data(), last_error.size(), "%s", exception.what());
  if (print_errors && code != Code::kQueueFull && code != Code::kDeadline) {
    std::fprintf(stderr, "npud: %s: %s\n", function, last_error.data());
  }
  return VendorCode(code);
}

void StoreText(std::span<char> field, std::string_view text) {
  std::fill(field.begin(), field.end(), '\0');
  Printable(text, field.size() - 1).copy(field.data(), field.size() - 1);
}

client::JobOptions OptionsFor(E_TY_NpuID device, std::optional<uint32_t> priority,
                              bool asynchronous) {
  client::JobOptions options{static_cast<uint32_t>(device), {}, asynchronous, deadline_us};
  if (priority) options.priority = CheckPriority(*priority);
  return options;
}

}  // namespace npud::tynpu

const char* npud_last_error() { return npud::tynpu::last_error.data(); }

void npud_print_errors(int32_t enable) { npud::tynpu::print_errors = enable != 0; }

void npud_set_deadline(uint64_t microseconds) { npud::tynpu::deadline_us = microseconds; }
