// Describes camera frames, and how they must be prepared for a model.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "proto/tensor/tensor.h"

namespace npud {

// The values are numbered as in npu.proto.
enum class PixelFormat : int32_t {
  kNone,
  kGray,
  kNv12,
  kNv21,
  kYuyv,
  kUyvy,
  kRgb,
  kBgr,
  kRgbPlanar,
  kBgrPlanar
};

inline constexpr int32_t kMaxImageSide = 16384;
inline constexpr size_t kMaxImagesInJob = 32;

struct Rect {
  int32_t x = 0;
  int32_t y = 0;
  int32_t width = 0;
  int32_t height = 0;

  bool operator==(const Rect&) const = default;
};

// Describes an image in memory. Sizes and strides count pixels.
struct Image {
  PixelFormat format = PixelFormat::kNone;
  int32_t width = 0;
  int32_t height = 0;
  int32_t width_stride = 0;   // Zero means the width.
  int32_t height_stride = 0;  // Zero means the height.
  Rect roi;                   // All zeros mean the whole image.
};

// Says where one channel of an image (Y, U, V, R, G, B or grey) lies. Distances count bytes.
struct ChannelLayout {
  size_t plane = 0;  // This is the offset of the channel's first row.
  size_t row_pitch = 0;
  size_t first = 0;  // This is the offset of the first sample within a row.
  size_t step = 1;
  uint32_t x_shift = 0;  // A shift is 1 where two pixels share a sample.
  uint32_t y_shift = 0;
};

// Describes an image that has been checked, and whose zero strides and ROI have been filled in.
struct ImageLayout : Image {
  // Throws kInvalidArgument for a bad size or ROI, and kUnknownFormat for a bad pixel format.
  explicit ImageLayout(const Image& image);

  bool yuv() const { return format >= PixelFormat::kNv12 && format <= PixelFormat::kUyvy; }

  std::array<ChannelLayout, 3> channels;
  size_t bytes = 0;        // This reaches to the end of the last row that holds pixels.
  size_t frame_pitch = 0;  // This many bytes lead from one image of a batch to the next.
};

enum class ChannelOrder : uint8_t { kRgb, kBgr, kGray };
enum class Fit : uint8_t { kStretch, kLetterbox, kLetterboxTopLeft };
enum class YuvMatrix : uint8_t { kBt601, kBt709, kBt601Full, kBt709Full };

struct Preprocessing {
  ChannelOrder order = ChannelOrder::kRgb;
  Fit fit = Fit::kStretch;
  YuvMatrix matrix = YuvMatrix::kBt601;
  // These three are on the scale of 0 to 255, and in the model's order of channels.
  float pad = 128;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};

  int32_t channels() const { return order == ChannelOrder::kGray ? 1 : 3; }
};

// Describes an input of a model that takes images.
struct ImageInput : Preprocessing {
  // Throws unless `input` is one image, or a free number of them, that `preprocessing` can produce.
  ImageInput(const Preprocessing& preprocessing, const TensorInfo& input);

  int32_t width = 0;
  int32_t height = 0;
  bool channels_last = false;
};

}  // namespace npud
