// Wraps the usual steps of a TY_NPU program. Calls that are not under test throw if they fail.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "fhhcp/npu.h"
#include "npud.h"
#include "tests/support/process.h"
#include "types/vmm_api.h"

namespace npud::testing {

void Must(int32_t code);

T_TY_Mem Allocate(size_t size);
T_TY_Mem OnHeap(void* pointer, size_t size);

template <typename T = float>
std::span<T> View(const T_TY_Mem& mem) {
  return {reinterpret_cast<T*>(mem.virAddr), mem.size / sizeof(T)};
}

template <typename T = float>
std::vector<T> Values(const T_TY_Mem& mem) {
  return {View<T>(mem).begin(), View<T>(mem).end()};
}

template <typename T = float>
void Fill(const T_TY_Mem& mem, const std::vector<T>& values) {
  std::ranges::copy(values, View<T>(mem).begin());
}

void FillRandomly(std::span<float> values, unsigned seed = 1);

size_t BytesOf(const T_TY_TensorDesc& tensor);
std::vector<int64_t> Dims(const T_TY_BlobDesc& blob);

T_TY_NpuPayLoadInfo LoadNow();

// Holds one set of buffers for a task. They stay allocated until FH_SYS_CloseFd().
struct Call {
  TY_NPU_TASK_HANDLE task = nullptr;
  std::vector<T_TY_TaskInput> inputs;
  std::vector<T_TY_TaskOutput> outputs;
  TY_NPU_NN_HANDLE job = 0;

  T_TY_Mem& in(size_t i = 0) { return inputs.at(i).dataIn; }
  T_TY_Mem& out(size_t i = 0) { return outputs.at(i).dataOut; }
  void SetFrame(const T_TY_Image& frame);

  int32_t Forward() const;
  int32_t Forward(uint32_t priority) const;
  int32_t Start(uint32_t priority = 0);
  int32_t Wait() const;
  bool Finished() const;
};

// Holds a loaded model with one task. Both live until TY_NPU_SysExit().
struct Program {
  // Loads ModelBytes(name). `batch` is the task's batchNum.
  explicit Program(const std::string& name, int32_t batch = 1);
  explicit Program(const T_TY_MemSegmentInfo& file);

  // Returns a call with pool buffers for `items` items.
  Call NewCall(size_t items = 1) const;

  T_TY_ModelDesc description{};
  TY_NPU_MODEL_HANDLE model = nullptr;
  TY_NPU_TASK_HANDLE task = nullptr;
};

// Runs a call of the model "negate" on fresh inputs, and returns whether the result is right.
bool Negates(Call& call);

// Packs a model with `npuctl pack` and these flags, and loads the result.
Program Packed(const std::string& name, const Words& flags, int32_t batch = 1);

}  // namespace npud::testing
