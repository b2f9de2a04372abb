// Where the C API meets the client core: errors, pointers, handles and buffers.
#pragma once

#include <cstring>

#include "client/core/core.h"
#include "fhhcp/npu.h"

namespace npud::tynpu {

// The codes of fhhcp/npu.h and of fhhcp/cv.h.
int32_t NpuCode(Code code);
int32_t CvCode(Code code);

// Keeps the sentence for npud_last_error(), prints it if that is on, and returns its code.
Code Report(const char* function, const std::exception& exception);

// The body of a C function. No exception passes.
template <typename Body>
int32_t Guarded(const char* function, const Body& body, int32_t (*translate)(Code) = NpuCode) try {
  body();
  return TY_NPU_SUCCESS;
} catch (const std::exception& exception) {
  return translate(Report(function, exception));
}

template <typename T>
T* Required(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw Error(Code::kNullPointer, name, " is null");
  return pointer;
}

// For results whose place may lie in a packed struct.
template <typename T>
void Store(T* place, T value) {
  std::memcpy(static_cast<void*>(place), &value, sizeof value);
}

inline Handle ToHandle(const void* handle) { return Handle{reinterpret_cast<uintptr_t>(handle)}; }
inline void* ToPointer(Handle handle) {
  return reinterpret_cast<void*>(static_cast<uintptr_t>(Raw(handle)));
}

// A 32-bit program may leave garbage in the upper half of virAddr, which the cast drops.
inline client::Buffer ToBuffer(const T_TY_Mem& mem) {
  return {mem.phyAddr, reinterpret_cast<std::byte*>(static_cast<uintptr_t>(mem.virAddr)), mem.size};
}

// The options of a job that this thread submits now.
client::JobOptions OptionsFor(E_TY_NpuID device, std::optional<uint32_t> priority,
                              bool asynchronous);

// Runs a job to its end or, if it is asynchronous, gives out a handle for Query().
void RunOrKeep(client::Library& library, client::Task& task, std::span<client::Argument> arguments,
               size_t input_count, const client::JobOptions& options, uint64_t* handle);
void Query(client::Library& library, E_TY_NpuID device, uint64_t handle, E_TY_Bool* status,
           int32_t blocking);

void GetVersion(int32_t* major, int32_t* minor, int32_t* patch);
void AskForNoMemory(T_TY_MemSegmentInfo& segments);

}  // namespace npud::tynpu
