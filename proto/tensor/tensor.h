// Element types, shapes, and the description of a model.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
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
inline constexpr int64_t kMaxBatch = 65536;

// "1x3x224x224", with "?" for a free dimension, or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// The bytes of a dense tensor; nothing if a dimension is negative or the size overflows.
std::optional<size_t> ByteSize(DataType type, std::span<const int64_t> shape);

// Whether `shape` is one of those that `declared` allows.
bool Fits(std::span<const int64_t> shape, std::span<const int64_t> declared);

bool IsFixed(const std::optional<Shape>& shape);

// Of four dimensions. ONNX records no layout; its convention is channels first, unless the shape
// plainly is not.
inline bool ChannelsLookLast(const Shape& shape) {
  constexpr int64_t kMaxImageChannels = 4;
  return shape[3] <= kMaxImageChannels && shape[3] < shape[2] && shape[1] > kMaxImageChannels;
}

struct ImageInput;

struct TensorInfo {
  std::string name;
  DataType type = DataType::kUndefined;
  // As the model declares it; nothing if even the rank is free.
  std::optional<Shape> shape;
  // What it is when a free first dimension of the inputs is 1; nothing if that does not settle it.
  std::optional<Shape> item_shape;
  bool bounded = false;  // an output whose item shape is only a maximum
  bool takes_image = false;
  std::shared_ptr<const ImageInput> image;  // how; clients are not told
  float scale = 1;                          // of a quantised input or output
  int32_t zero_point = 0;

  // Whether the first dimension grows with the number of items.
  bool batched() const { return shape && !shape->empty() && shape->front() == kFreeDimension; }
};

// The shape with a free first dimension as 1, if that leaves none free.
std::optional<Shape> WithOneItem(const TensorInfo& info);

struct ModelInfo {
  std::string name;
  std::string producer;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  int64_t max_batch = 1;  // as packed
  bool merge = false;     // as packed; clients are not told
};

// One step of a model as the device runs it, after fusing.
struct OperatorInfo {
  enum Part : size_t { kInputs, kOutputs, kWeights, kQuantisation, kParts };

  std::string name;  // unique in its model
  std::string type;
  // Shapes are for a batch of one. Weights and quantisation parameters are its constant inputs.
  std::array<std::vector<TensorInfo>, kParts> parts;
};

}  // namespace npud
