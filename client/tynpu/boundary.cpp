#include "client/tynpu/boundary.h"

#include "proto/base/job_checks.h"

namespace npud::tynpu {

client::JobOptions OptionsFor(E_TY_NpuID device, std::optional<uint32_t> priority,
                              bool asynchronous) {
  return client::OptionsFor(device, priority ? std::optional(ToPriority(*priority)) : std::nullopt,
                            asynchronous);
}

void RunOrKeep(client::ApiState& library, client::Task& task, std::span<client::Argument> arguments,
               size_t input_count, const client::JobOptions& options, uint64_t* handle) {
  if (options.asynchronous) Required(handle, "the place for the job's handle");
  const client::Submission submission{arguments, input_count, options};
  if (options.asynchronous) return Store(handle, Raw(library.RegisterJob(task.Start(submission))));
  task.Run(submission);
  if (handle == nullptr) return;
  // A blocking caller may go on to query its handle too.
  const Handle kept = library.RegisterJob(nullptr);
  Store(handle, Raw(kept));
  library.Query(kept, options.device, /*wait=*/true);
}

void Query(client::ApiState& library, E_TY_NpuID device, uint64_t handle, E_TY_Bool* status,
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
