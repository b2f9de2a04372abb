// Defines element types, shapes, and the description of a model.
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

// The values are numbered as in ONNX, both here and in npu.proto.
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
  uint32_t bits = 0;  // This is zero for an unknown type.
  // Engines check values of such a type and then use them as indices or conditions, so the values
  // must not lie where a client can change them in between.
  bool needs_private_copy = false;
};

TypeTraits TraitsOf(DataType type);

using Shape = std::vector<int64_t>;
inline constexpr int64_t kFreeDimension = -1;
inline constexpr size_t kMaxRank = 32;
inline constexpr int64_t kMaxBatch = 65536;

// Returns text such as "1x3x224x224", with "?" for a free dimension, or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// Returns the size of a dense tensor, or nothing if a dimension is negative or the size overflows.
std::optional<size_t> ByteSize(DataType type, std::span<const int64_t> shape);

// Returns whether `shape` matches `declared`, whose free dimensions match any size.
bool Fits(std::span<const int64_t> shape, std::span<const int64_t> declared);

bool IsFixed(const std::optional<Shape>& shape);

// Guesses the layout of a shape, which must have four dimensions. ONNX records no layout, so the
// guess is its convention of channels first, unless the shape plainly contradicts that.
inline bool ChannelsLookLast(const Shape& shape) {
  constexpr int64_t kMaxImageChannels = 4;
  return shape[3] <= kMaxImageChannels && shape[3] < shape[2] && shape[1] > kMaxImageChannels;
}

struct ImageInput;

struct TensorInfo {
  std::string name;
  DataType type = DataType::kUndefined;
  // This is the shape that the model declares, or nothing if even the rank is free.
  std::optional<Shape> shape;
  // This is the shape for a batch of one, or nothing if the batch size does not settle it.
  std::optional<Shape> item_shape;
  bool bounded = false;  // If true, this is an output whose item shape is only a maximum.
  bool takes_image = false;
  std::shared_ptr<const ImageInput> image;  // This says how to prepare images. Clients lack it.
  float scale = 1;  // This and `zero_point` describe a quantised input or output.
  int32_t zero_point = 0;

  // Returns whether the first dimension grows with the number of items.
  bool batched() const { return shape && !shape->empty() && shape->front() == kFreeDimension; }
};

// Returns the shape with a free first dimension set to 1, or nothing if another one is free.
std::optional<Shape> WithOneItem(const TensorInfo& info);

struct ModelInfo {
  std::string name;
  std::string producer;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  int64_t max_batch = 1;  // This comes from the packing.
  bool merge = false;     // This comes from the packing too, but clients are not told.
};

// Describes one step of a model as the device runs it, after fusing.
struct OperatorInfo {
  enum Part : size_t { kInputs, kOutputs, kWeights, kQuantisation, kParts };

  std::string name;  // The name is unique within the model.
  std::string type;
  // Shapes are for a batch of one. Weights and quantisation parameters are its constant inputs.
  std::array<std::vector<TensorInfo>, kParts> parts;
};

}  // namespace npud
