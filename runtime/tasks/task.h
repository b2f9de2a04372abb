// Something that a client has set up to run again and again: a model, or one of our own kernels.
#pragma once

#include "proto/base/limits.h"
#include "proto/tensor/elementwise.h"
#include "runtime/scheduler/job.h"
#include "runtime/tasks/operands.h"

namespace npud {

// The parts of one operator to dump, as bits in the order of OperatorInfo::parts.
struct DumpSelection {
  uint32_t operator_index = 0;
  uint32_t parts = 0;
};

// As Elementwise in npu.proto.
struct ElementwiseArguments {
  elementwise::Operator op{};
  DataType arithmetic = DataType::kUndefined;
  elementwise::Scalar alpha;
  elementwise::Scalar operand;
  std::span<const int64_t> views;
  std::function<std::shared_ptr<Block>(Handle)> find_block;
};

// One run, as a caller states it.
struct JobArguments {
  std::span<Operand> inputs;
  std::span<Operand> outputs;  // those without a block come back as results
  bool profile = false;
  std::vector<DumpSelection> dump;
  ElementwiseArguments elementwise;
};

class Task : public std::enable_shared_from_this<Task> {
 public:
  virtual ~Task() = default;

  // Throws if the call does not fit. The result keeps nothing of it but its blocks. Thread-safe.
  virtual std::unique_ptr<Work> MakeWork(JobArguments& arguments) = 0;

  // Keeps `input` under `number`, as Tensor.kept in npu.proto says, or returns the one kept so if
  // it is null. Thread-safe.
  std::shared_ptr<Block> Kept(uint64_t number, std::shared_ptr<Block> input) {
    const Lock lock(kept_mutex_);
    auto& [kept_number, block] = kept_.at(number % kKeptInputs);
    if (input) {
      kept_number = number;
      block.swap(input);
    }
    if (kept_number != number)
      throw Error(Code::kUnknownHandle, "the task keeps no input under the number {}", number);
    return block;
  }

 private:
  Mutex kept_mutex_;
  std::array<std::pair<uint64_t, std::shared_ptr<Block>>, kKeptInputs> kept_
      NPUD_GUARDED_BY(kept_mutex_);
};

struct MatrixSizes {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

// Takes int8 matrices of m x k and n x k, and gives the first times the transpose of the second as
// int32. Throws if the sums of `most` could overflow.
std::shared_ptr<Task> NewMatMulTask(const MatrixSizes& maximum, Devices devices);

// Takes images, and gives each in the size and the format that its output describes.
std::shared_ptr<Task> NewImageTask();

// Copies its input to its output, or fills that if the input is one byte. With neither, it does
// nothing, which marks a place in a stream.
std::shared_ptr<Task> NewCopyTask();

std::shared_ptr<Task> NewElementwiseTask();

}  // namespace npud
