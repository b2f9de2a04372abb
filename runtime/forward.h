// A forward pass: the one place where its operands are checked.
#pragma once

#include <optional>

#include "runtime/job.h"
#include "runtime/model_store.h"
#include "runtime/pool.h"

namespace npud {

// A client's use of a model.
struct Task {
  std::shared_ptr<const Model> model;
  int64_t batch = 1;  // a wish, and often garbage
  std::atomic<Duration> cost{};
};

// A tensor as a caller states it: nothing here is checked yet.
struct Operand {
  std::string_view name;                 // may be empty
  DataType type = DataType::kUndefined;  // may stay so
  std::span<const int64_t> shape;        // empty for the item shape

  // Part of a block, which may be larger than the tensor...
  std::shared_ptr<Block> block;
  uint64_t offset = 0;
  uint64_t size = 0;
  // ...or, without one, exactly its bytes.
  std::string_view data;
};

class Forward : public Work {
 public:
  using Results = std::shared_ptr<std::vector<Tensor>>;

  // Checks the operands against the model, and throws if they do not fit. Pins their blocks and
  // copies all else. With `results`, the outputs go there, and `outputs` must be empty.
  Forward(std::shared_ptr<Task> task, std::span<Operand> inputs, std::span<Operand> outputs,
          Results results);

  void Run(const Lease& lease) override;
  std::atomic<Duration>& cost() override { return task_->cost; }

 private:
  struct Bound {
    std::shared_ptr<Block> block;
    std::span<std::byte> place;   // in the block
    Shape shape;                  // unless it is the item shape
    std::vector<std::byte> copy;  // what the engine uses, if it may not use the block
  };

  void Bind(Operand& operand, const TensorInfo& info, int64_t batch, Code mismatch);
  bool MustCopy(size_t index) const;

  std::shared_ptr<Task> task_;
  Results results_;
  size_t input_count_;
  // The inputs in the model's order, then the outputs.
  std::vector<Bound> bound_;
  std::vector<TensorView> views_;
};

}  // namespace npud
