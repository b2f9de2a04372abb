// The memory of one job: the one place where ranges are checked and blocks are pinned.
#pragma once

#include <optional>

#include "proto/base/error.h"
#include "proto/tensor/image.h"
#include "runtime/memory/pool.h"

namespace npud {

// A tensor as a caller states it: nothing here is checked yet.
struct Operand {
  std::string_view name;                 // may be empty
  DataType type = DataType::kUndefined;  // may stay so
  std::span<const int64_t> shape;        // may be empty
  std::optional<Image> image;

  // Part of a block. An output may have none, and then comes back as a result.
  std::shared_ptr<Block> block;
  uint64_t offset = 0;
  uint64_t size = 0;
  bool buffer = false;  // which may be larger than the tensor; else an input must fit exactly
};

// What a job makes of an operand.
struct OperandUse {
  enum Role : uint8_t { kInput, kOutput };

  Role role;
  std::string_view name;
  DataType type = DataType::kUndefined;  // stays so for an image
  std::span<const int64_t> shape;
  size_t image_bytes = 0;
  bool by_engine = false;  // which needs it aligned and, if it steers the engine, private

  template <typename... Values>
  Error Mismatch(FormatString<Values...> format, const Values&... values) const {
    const bool input = role == kInput;
    return Error(input ? Code::kInputMismatch : Code::kOutputMismatch, R"({} "{}" {})",
                 input ? "input" : "output", name, Format(format, values...));
  }
};

// Operands are numbered in the order of adding.
class Operands {
 public:
  explicit Operands(size_t count) { entries_.reserve(count); }

  // Throws unless the operand is large enough and, if it is an output, overlaps no other output.
  // Takes its block. An output that has no block gets memory of its own.
  void Add(Operand& operand, const OperandUse& use);

  // Around a run. In between, no input overlaps an output.
  void Open();
  void Close();

  std::span<std::byte> operator[](size_t index);
  // The bytes of an output that has no block; else nothing.
  std::optional<std::string> TakeResult(size_t index);

 private:
  struct Entry {
    bool output;
    bool in_place;  // as far as its own type and address go
    size_t size;
    std::shared_ptr<Block> block;
    std::span<std::byte> place;  // in the block
    std::string copy;            // what the job uses, if not that
  };

  bool OverlapsAnOutput(std::span<const std::byte> place) const;

  std::vector<Entry> entries_;
  ptrdiff_t first_output_ = 0;
  size_t result_bytes_ = 0;
};

}  // namespace npud
