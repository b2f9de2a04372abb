#include "runtime/tasks/operands.h"

#include <algorithm>
#include <format>

#include "proto/base/limits.h"

namespace npud {
namespace {

size_t NeededBytes(const Operand& operand, const OperandUse& use) {
  const bool image = use.type == DataType::kUndefined;
  const std::optional<size_t> size = image ? use.image_bytes : ByteSize(use.type, use.shape);
  if (!size) throw use.Mismatch("cannot have shape {}", ShapeText(use.shape));
  if (use.role == OperandUse::kOutput && !operand.buffer) return *size;
  const uint64_t given = operand.size;
  if (operand.buffer || image ? given < *size : given != *size) {
    const std::string form =
        image ? "the image described"
              : std::format("{} {}", TraitsOf(use.type).name, ShapeText(use.shape));
    throw use.Mismatch("needs {} bytes for {}, but has {}", *size, form, given);
  }
  return *size;
}

}  // namespace

void Operands::Add(Operand& operand, const OperandUse& use) {
  Entry entry{use.role == OperandUse::kOutput, false, NeededBytes(operand, use)};
  if (operand.block) {
    entry.place = operand.block->Slice(operand.offset, operand.size).first(entry.size);
    entry.block = std::move(operand.block);
    if (entry.output && OverlapsAnOutput(entry.place))
      throw use.Mismatch("overlaps another output");
    const TypeTraits type = TraitsOf(use.type);
    const bool aligned =
        reinterpret_cast<uintptr_t>(entry.place.data()) % std::clamp(type.bits / 8, 1U, 8U) == 0;
    entry.in_place = !use.by_engine || (aligned && !type.needs_private_copy);
  } else if (entry.size > kMaxResultBytes - result_bytes_) {
    throw Error(Code::kLimit, "a reply may hold at most {} bytes", kMaxResultBytes);
  } else {
    result_bytes_ += entry.size;
  }
  if (!entry.output && first_output_ == std::ssize(entries_)) ++first_output_;
  entries_.push_back(std::move(entry));
}

void Operands::Open() {
  for (Entry& entry : entries_) {
    if (entry.output) {
      if (!entry.in_place) entry.copy.resize(entry.size);
    } else if (entry.block && (!entry.in_place || OverlapsAnOutput(entry.place))) {
      entry.in_place = false;
      entry.copy.assign(reinterpret_cast<const char*>(entry.place.data()), entry.size);
    }
  }
}

void Operands::Close() {
  for (const Entry& entry : entries_) {
    if (entry.output && entry.block && !entry.in_place)
      entry.copy.copy(reinterpret_cast<char*>(entry.place.data()), entry.size);
  }
}

std::span<std::byte> Operands::operator[](size_t index) {
  Entry& entry = entries_[index];
  return entry.in_place ? entry.place : std::as_writable_bytes(std::span(entry.copy));
}

TensorView Operands::View(size_t index, DataType type, std::span<const int64_t> shape) {
  const Entry& entry = entries_[index];
  return {type, shape, (*this)[index], nullptr, entry.in_place ? entry.block.get() : nullptr};
}

std::optional<std::string> Operands::TakeResult(size_t index) {
  Entry& entry = entries_[index];
  return entry.block ? std::nullopt : std::optional(std::move(entry.copy));
}

bool Operands::OverlapsAnOutput(std::span<const std::byte> place) const {
  return std::any_of(entries_.begin() + first_output_, entries_.end(), [&](const Entry& other) {
    return other.output && Overlap(place, other.place);
  });
}

}  // namespace npud
