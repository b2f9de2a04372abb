#include "client/tynpu/boundary.h"

#include <cstdio>

#include "npud.h"

namespace npud::tynpu {
namespace {

// Plain data, so that it works while a thread or the process exits.
thread_local std::array<char, 1200> last_error{};
thread_local uint64_t deadline_us = 0;
std::atomic<bool> print_errors = true;

}  // namespace

int32_t NpuCode(Code code) {
  switch (code) {
    // clang-format off
    case Code::kUnknownFormat:   return TY_ERR_NPU_FORMAT_NOT_MATCH;
    case Code::kNullPointer:
    case Code::kInvalidArgument: return TY_ERR_NPU_INVALID_PARAM;
    case Code::kInputMismatch:   return TY_ERR_NPU_MODEL_INPUT_NOT_MATCH;
    case Code::kOutputMismatch:  return TY_ERR_NPU_MODEL_OUTPUT_NOT_MATCH;
    case Code::kUnknownModel:
    case Code::kModelUnusable:   return TY_ERR_NPU_INVALID_MODEL;
    case Code::kUnknownTask:     return TY_ERR_NPU_INVALID_TASK;
    case Code::kUnknownHandle:   return TY_ERR_NPU_INVALID_RESOURCE_HANDLE;
    case Code::kUnknownDevice:
    case Code::kUnavailable:
    case Code::kUnauthenticated:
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
    case Code::kForbidden:       return NPUD_ERR_FORBIDDEN;
    case Code::kOk:
    case Code::kInternal:        break;
      // clang-format on
  }
  return NPUD_ERR_INTERNAL;
}

int32_t CvCode(Code code) {
  const auto as_int = [](E_TY_CV_Error error) { return static_cast<int32_t>(error); };
  switch (code) {
    // clang-format off
    case Code::kNotInitialised:  return as_int(TY_ERR_CV_UNINITIALIZE);
    case Code::kNullPointer:     return as_int(TY_ERR_CV_NULL_PTR);
    case Code::kUnknownFormat:   return as_int(TY_ERR_CV_NOT_SUPPORT);
    case Code::kInvalidArgument:
    case Code::kInputMismatch:
    case Code::kOutputMismatch:
    case Code::kUnknownHandle:   return as_int(TY_ERR_CV_ILLEGAL_PARAM);
    case Code::kOutOfMemory:
    case Code::kLimit:
    case Code::kQueueFull:
    case Code::kDeadline:        return NpuCode(code);
    default:                     return as_int(TY_ERR_CV_EXEC_FAIL);
      // clang-format on
  }
}

Code Report(const char* function, const std::exception& exception) {
  const Code code = CodeOf(exception);
  std::snprintf(last_error.data(), last_error.size(), "%s", exception.what());
  if (print_errors && code != Code::kQueueFull && code != Code::kDeadline) {
    std::fprintf(stderr, "npud: %s: %s\n", function, last_error.data());
  }
  return code;
}

client::JobOptions OptionsFor(E_TY_NpuID device, std::optional<uint32_t> priority,
                              bool asynchronous) {
  client::JobOptions options{static_cast<uint32_t>(device), {}, asynchronous, deadline_us};
  if (priority) options.priority = CheckPriority(*priority);
  return options;
}

void RunOrKeep(client::Library& library, client::Task& task, std::span<client::Argument> arguments,
               size_t input_count, const client::JobOptions& options, uint64_t* handle) {
  if (options.asynchronous) Required(handle, "the place for the job's handle");
  const client::Submission submission{arguments, input_count, options};
  if (options.asynchronous) return Store(handle, Raw(library.KeepJob(task.Start(submission))));
  task.Run(submission);
  if (handle == nullptr) return;
  // A blocking caller may go on to query its handle too.
  const Handle kept = library.KeepJob(nullptr);
  Store(handle, Raw(kept));
  library.Query(kept, options.device, /*wait=*/true);
}

void Query(client::Library& library, E_TY_NpuID device, uint64_t handle, E_TY_Bool* status,
           int32_t blocking) {
  *Required(status, "status") = E_TY_FALSE;
  if (library.Query(Handle{handle}, device, blocking != 0)) *status = E_TY_TRUE;
}

void GetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  *Required(major, "majorVersion") = TY_NPU_MAJOR_VERSION;
  *Required(minor, "minorVersion") = TY_NPU_MINOR_VERSION;
  *Required(patch, "patchVersion") = TY_NPU_PATCH_VERSION;
}

// Some programs read the first segment's alignment although there are no segments.
void AskForNoMemory(T_TY_MemSegmentInfo& segments) {
  constexpr uint32_t kAlignment = 64;
  segments = {};
  for (T_TY_MemInfo& segment : segments.memInfo) {
    segment.allocInfo = {0, E_TY_MEM_VMM_CACHED, E_MEM_SHARED, kAlignment};
  }
}

}  // namespace npud::tynpu

const char* npud_last_error() { return npud::tynpu::last_error.data(); }

void npud_print_errors(int32_t enable) { npud::tynpu::print_errors = enable != 0; }

void npud_set_deadline(uint64_t microseconds) { npud::tynpu::deadline_us = microseconds; }
