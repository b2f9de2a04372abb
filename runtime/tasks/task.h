// Declares the tasks. A task is what a client sets up once and runs many times: a model, or one of
// npud's own kernels. Each run is a job.
#pragma once

#include "proto/base/limits.h"
#include "proto/tensor/elementwise.h"
#include "runtime/scheduler/job.h"
#include "runtime/tasks/operands.h"

namespace npud {

// Selects the parts of one operator to dump, as bits in the order of OperatorInfo::parts.
struct DumpSelection {
  uint32_t operator_index = 0;
  uint32_t parts = 0;
};

// Mirrors the message Elementwise in npu.proto.
struct ElementwiseArguments {
  elementwise::Operator op{};
  DataType arithmetic = DataType::kUndefined;
  elementwise::Scalar alpha;
  elementwise::Scalar operand;
  std::span<const int64_t> views;
  std::function<std::shared_ptr<Block>(Handle)> find_block;
};

// Describes one job as the caller states it, unchecked.
struct JobArguments {
  std::span<Operand> inputs;
  std::span<Operand> outputs;  // Those without a block are returned as results.
  bool profile = false;
  std::vector<DumpSelection> dump;
  ElementwiseArguments elementwise;
};

class Task : public std::enable_shared_from_this<Task> {
 public:
  virtual ~Task() = default;

  // Returns a job's work, or throws if `arguments` do not suit the task. The work shares their
  // blocks, but refers to nothing else in them. Any thread may call this.
  virtual std::unique_ptr<Work> MakeWork(JobArguments& arguments) = 0;

  // Keeps `input` under `number` and returns it; see Tensor.kept in npu.proto. If `input` is null,
  // returns the block already kept there, or throws kUnknownHandle. Any thread may call this.
  std::shared_ptr<Block> KeepOrFindInput(uint64_t number, std::shared_ptr<Block> input) {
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

// Returns a task that takes int8 matrices of m x k and n x k, and gives the first times the
// transpose of the second as int32. Throws if sums could overflow at the `maximum` sizes.
std::shared_ptr<Task> NewMatMulTask(const MatrixSizes& maximum, Devices devices);

// Returns a task that converts each input image to the size and format that its output describes.
std::shared_ptr<Task> NewImageTask();

// Returns a task that copies its input to its output, or fills the output if the input is one byte.
// A job without operands does nothing, and serves to mark a position in a stream.
std::shared_ptr<Task> NewCopyTask();

std::shared_ptr<Task> NewElementwiseTask();

}  // namespace npud
