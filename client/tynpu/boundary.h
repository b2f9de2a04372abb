// Connects TY_NPU's error codes, buffers and jobs to the client core.
#pragma once

#include "client/core/boundary.h"
#include "client/tynpu/codes.h"
#include "fhhcp/npu.h"

namespace npud::tynpu {

using client::Required;
using client::Store;
using client::ToHandle;
using client::ToPointer;

template <typename Body>
int32_t Guarded(const char* function, const Body& body, client::Translate translate = NpuCode) {
  return client::Guarded(function, translate, body);
}

// A 32-bit program may leave garbage in the upper half of virAddr, which the cast drops.
inline client::Buffer ToBuffer(const T_TY_Mem& mem) {
  return {mem.phyAddr, reinterpret_cast<std::byte*>(static_cast<uintptr_t>(mem.virAddr)), mem.size};
}

// Returns the options for a job of the calling thread, with that thread's deadline.
client::JobOptions OptionsFor(E_TY_NpuID device, std::optional<uint32_t> priority,
                              bool asynchronous);

// Runs a job to its end or, if it is asynchronous, gives out a handle for Query().
void RunOrKeep(client::ApiState& library, client::Task& task, std::span<client::Argument> arguments,
               size_t input_count, const client::JobOptions& options, uint64_t* handle);
void Query(client::ApiState& library, E_TY_NpuID device, uint64_t handle, E_TY_Bool* status,
           int32_t blocking);

void GetVersion(int32_t* major, int32_t* minor, int32_t* patch);
void AskForNoMemory(T_TY_MemSegmentInfo& segments);

}  // namespace npud::tynpu
