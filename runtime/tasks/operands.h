// Checks the ranges of a job's input and output tensors, and keeps their blocks alive.
#pragma once

#include <optional>

#include "proto/base/error.h"
#include "proto/tensor/image.h"
#include "runtime/devices/device.h"
#include "runtime/memory/pool.h"

namespace npud {

// Describes a tensor as the caller states it, unchecked. The name, type and shape may be left out.
struct Operand {
  std::string_view name;
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::optional<Image> image;

  // The data are part of this block. An output may have no block, and is then returned as a result.
  std::shared_ptr<Block> block;
  uint64_t offset = 0;
  uint64_t size = 0;
  bool buffer = false;  // A buffer may be larger than its tensor. Any other input must fit exactly.
};

// Describes what a job requires of an operand.
struct OperandUse {
  enum Role : uint8_t { kInput, kOutput };

  Role role;
  std::string_view name;
  DataType type = DataType::kUndefined;  // An image leaves this undefined.
  std::span<const int64_t> shape;
  size_t image_bytes = 0;
  // The engine needs its operands aligned, and a private copy of any that could hold indices.
  bool by_engine = false;

  template <typename... Values>
  Error Mismatch(FormatString<Values...> format, const Values&... values) const {
    const bool input = role == kInput;
    return Error(input ? Code::kInputMismatch : Code::kOutputMismatch, R"({} "{}" {})",
                 input ? "input" : "output", name, Format(format, values...));
  }
};

// Holds the memory of one job's operands, which are numbered in the order in which they are added.
class Operands {
 public:
  explicit Operands(size_t count) { entries_.reserve(count); }

  // Adds the operand and takes over its block. An output without a block gets memory of its own.
  // Throws if the operand's size does not fit `use`, or if it is an output that overlaps another.
  void Add(Operand& operand, const OperandUse& use);

  // Call these before and after a run. Open() copies the inputs that cannot be used in place, so
  // that none overlaps an output. Close() copies such outputs back to their blocks.
  void Open();
  void Close();

  std::span<std::byte> operator[](size_t index);
  // Returns the same bytes as a tensor, with the block that they lie in.
  TensorView View(size_t index, DataType type, std::span<const int64_t> shape);
  // Moves out the bytes of an output that has no block. Returns nothing if it has one.
  std::optional<std::string> TakeResult(size_t index);

 private:
  struct Entry {
    bool output;
    bool in_place;  // If set, the job uses `place`; otherwise it uses `copy`.
    size_t size;
    std::shared_ptr<Block> block;
    std::span<std::byte> place;  // This is the operand's part of the block.
    std::string copy;
  };

  bool OverlapsAnOutput(std::span<const std::byte> place) const;

  std::vector<Entry> entries_;
  ptrdiff_t first_output_ = 0;
  size_t result_bytes_ = 0;
};

}  // namespace npud
