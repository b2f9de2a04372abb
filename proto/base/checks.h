// The checks that a client library must make as well as the daemon. All throw Error.
#pragma once

#include <bit>

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"
#include "proto/base/types.h"

namespace npud {

inline void CheckDevice(size_t id, size_t count) {
  if (id >= count) {
    throw Error(Code::kUnknownDevice, "there is no device {}; the highest id is {}", id, count - 1);
  }
}

inline Priority ToPriority(int64_t number) {
  if (number != 0 && number != 1) {
    throw Error(Code::kInvalidArgument, "the priority {} is neither 0 nor 1", number);
  }
  return static_cast<Priority>(number);
}

inline void CheckModelSize(int64_t bytes) {
  if (bytes == 0) throw Error(Code::kModelSize, "the model is empty");
  if (bytes < 0 || bytes > kMaxModelBytes) {
    throw Error(Code::kModelSize, "the model's size is {}; it must be from 1 to {} bytes", bytes, kMaxModelBytes);
  }
}

// That the model's inputs and outputs are ones that npud can carry at all.
inline void CheckEdges(const ModelInfo& model) {
  if (model.outputs.empty() || std::max(model.inputs.size(), model.outputs.size()) > kMaxOperands) {
    throw Error(Code::kModelUnusable, "the model has {} inputs and {} outputs; it needs an output, and may have {} of each", model.inputs.size(), model.outputs.size(), kMaxOperands);
  }
  for (const auto* infos : {&model.inputs, &model.outputs}) {
    for (const TensorInfo& info : *infos) {
      if (info.name != Printable(info.name)) {
        throw Error(Code::kModelUnusable, "the tensor name \"{}\" is too long, or is not printable UTF-8; rename it", Printable(info.name));
      }
      if (TraitsOf(info.type).bits == 0) {
        throw Error(Code::kUnsupportedType, "\"{}\" is no tensor of a supported numeric type; export the model without strings, sequences, maps or 8-bit floats at its edges", info.name);
      }
    }
  }
}

// For the C APIs. `kind` is "input" or "output".
inline void CheckFixed(const TensorInfo& info, std::string_view kind, bool below_4_gib) {
  if (!info.item_shape) {
    throw Error(Code::kUnsupported, "{} \"{}\" has a free dimension ({}), and this API needs fixed sizes; give it one with `npuctl pack --shape`", kind, info.name, info.shape ? ShapeText(*info.shape) : "any rank");
  }
  if (ByteSize(info.type, *info.item_shape).value_or(SIZE_MAX) >=
      (below_4_gib ? UINT32_MAX : SIZE_MAX)) {
    throw Error(Code::kUnsupported, "{} \"{}\" ({}) is too large for this API{}", kind, info.name, ShapeText(*info.item_shape), below_4_gib ? ", whose buffers end at 4 GiB" : "");
  }
}

inline void CheckMatrixLimits(int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kMaxK = INT32_MAX / (128 * 128);
  if (std::min({m, n, k}) < 1 || k > kMaxK) {
    throw Error(Code::kInvalidArgument, "the largest M, N and K must be at least 1, and K at most {}, past which sums overflow", kMaxK);
  }
}

inline void CheckOpenJobs(size_t open, size_t maximum = kMaxOpenJobs) {
  if (open >= maximum) {
    throw Error(Code::kLimit, "a client may have at most {} uncollected jobs (max-jobs); query the earlier ones", maximum);
  }
}

inline void CheckBlock(uint64_t size, uint64_t alignment) {
  if (size == 0) throw Error(Code::kInvalidArgument, "a block cannot have 0 bytes");
  if (std::popcount(alignment) > 1 || alignment > kMaxBlockAlignment) {
    throw Error(Code::kInvalidArgument, "the alignment {} is not a power of two up to {}", alignment, kMaxBlockAlignment);
  }
}

inline bool Overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

struct OperandCounts {
  size_t inputs;
  size_t outputs;
};

inline void CheckOperandCounts(OperandCounts given, OperandCounts wanted) {
  if (given.inputs != wanted.inputs) {
    throw Error(Code::kInputMismatch, "the number of inputs is {}, but must be {}", given.inputs, wanted.inputs);
  }
  if (given.outputs != wanted.outputs) {
    throw Error(Code::kOutputMismatch, "the number of outputs is {}, but must be {}", given.outputs, wanted.outputs);
  }
}

}  // namespace npud
