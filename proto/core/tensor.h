// Element types, shapes, and the description of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npud {

// Numbered as ONNX numbers them, here and in npu.proto.
enum class DataType : int32_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
};

struct TypeTraits {
  std::string_view name = "unknown";
  uint32_t bits = 0;  // zero for a number that is no DataType
  // Engines check such values and then use them as indices or conditions, so they must not lie
  // where a client can change them in between.
  bool steers_engine = false;
};

TypeTraits TraitsOf(DataType type);

using Shape = std::vector<int64_t>;
inline constexpr int64_t kFreeDimension = -1;
inline constexpr size_t kMaxRank = 32;

// "1x3x224x224", with "?" for a free dimension, or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// The bytes of a dense tensor; nothing if a dimension is negative or the size overflows.
std::optional<size_t> ByteSize(DataType type, std::span<const int64_t> shape);

struct TensorInfo {
  std::string name;
  DataType type = DataType::kUndefined;
  // As the model declares it; nothing if even the rank is free.
  std::optional<Shape> shape;
  // What it is when a free first dimension of the inputs is 1; nothing if that does not settle it.
  std::optional<Shape> item_shape;

  // Whether the first dimension grows with the number of items.
  bool batched() const { return shape && !shape->empty() && shape->front() == kFreeDimension; }
};

struct ModelInfo {
  std::string name;
  std::string producer;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

}  // namespace npud
