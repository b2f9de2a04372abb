#include "proto/tensor/tensor.h"

#include <algorithm>

#include "proto/base/text.h"

namespace npud {

TypeTraits TraitsOf(DataType type) {
  switch (type) {
      // clang-format off
    case DataType::kFloat16:    return {"float16", 16};
    case DataType::kBfloat16:   return {"bfloat16", 16};
    case DataType::kFloat32:    return {"float32", 32};
    case DataType::kFloat64:    return {"float64", 64};
    case DataType::kComplex64:  return {"complex64", 64};
    case DataType::kComplex128: return {"complex128", 128};
    case DataType::kInt4:       return {"int4", 4};
    case DataType::kUint4:      return {"uint4", 4};
    case DataType::kInt8:       return {"int8", 8};
    case DataType::kUint8:      return {"uint8", 8};
    case DataType::kInt16:      return {"int16", 16};
    case DataType::kUint16:     return {"uint16", 16};
    case DataType::kInt32:      return {"int32", 32, true};
    case DataType::kUint32:     return {"uint32", 32, true};
    case DataType::kInt64:      return {"int64", 64, true};
    case DataType::kUint64:     return {"uint64", 64, true};
    case DataType::kBool:       return {"bool", 8, true};
    case DataType::kUndefined:  break;
      // clang-format on
  }
  return {};
}

std::string ShapeText(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t extent : shape) {
    text += Format("{}{}", text.empty() ? "" : "x",
                   extent == kFreeDimension ? "?" : std::to_string(extent));
  }
  return text.empty() ? "scalar" : text;
}

std::optional<size_t> ByteSize(DataType type, std::span<const int64_t> shape) {
  int64_t bits = TraitsOf(type).bits;
  bool empty = false;
  for (const int64_t extent : shape) {
    // An engine multiplies the other extents of an empty tensor too.
    empty = empty || extent == 0;
    if (extent < 0 || __builtin_mul_overflow(bits, extent == 0 ? 1 : extent, &bits)) return {};
  }
  size_t bytes = 0;
  if (!empty && __builtin_add_overflow(bits / 8, bits % 8 == 0 ? 0 : 1, &bytes)) return {};
  return bytes;
}

bool Fits(std::span<const int64_t> shape, std::span<const int64_t> declared) {
  return std::ranges::equal(shape, declared, [](int64_t given, int64_t own) {
    return own == kFreeDimension || own == given;
  });
}

bool IsFixed(const std::optional<Shape>& shape) {
  return shape && std::ranges::all_of(*shape, [](int64_t n) { return n >= 0; });
}

std::optional<Shape> WithOneItem(const TensorInfo& info) {
  std::optional<Shape> shape = info.shape;
  if (info.batched()) shape->front() = 1;
  return IsFixed(shape) ? shape : std::nullopt;
}

}  // namespace npud
