#include "proto/tensor/image.h"

#include <algorithm>
#include <cmath>

#include "proto/base/error.h"

namespace npud {
namespace {

void CheckGeometry(const Image& image) {
  const auto size = [](int32_t width, int32_t height) { return ShapeText(Shape{width, height}); };
  if (std::min(image.width, image.height) < 1 ||
      std::max({image.width, image.height, image.width_stride, image.height_stride}) >
          kMaxImageSide) {
    throw Error(Code::kInvalidArgument,
                "an image's sides and strides must be from 1 to {}; this one is {}x{}",
                kMaxImageSide, image.width, image.height);
  }
  if (image.width_stride < image.width || image.height_stride < image.height) {
    throw Error(Code::kInvalidArgument,
                "the strides {} and {} are less than the image's size, {}; they count pixels",
                image.width_stride, image.height_stride, size(image.width, image.height));
  }
  const Rect& roi = image.roi;
  if (std::min(roi.x, roi.y) < 0 || std::min(roi.width, roi.height) < 1 ||
      roi.width > image.width - roi.x || roi.height > image.height - roi.y) {
    throw Error(Code::kInvalidArgument,
                "the ROI of {}x{} at ({}, {}) is empty, or reaches outside the image of {}",
                roi.width, roi.height, roi.x, roi.y, size(image.width, image.height));
  }
}

std::array<ChannelLayout, 3> ChannelsOf(const Image& image) {
  const auto pitch = static_cast<size_t>(image.width_stride);
  const size_t even_pitch = pitch + pitch % 2;
  const size_t plane = pitch * static_cast<size_t>(image.height_stride);
  const auto chroma420 = [&](size_t first) {
    return ChannelLayout{plane, even_pitch, first, 2, 1, 1};
  };
  const auto luma422 = [&](size_t first) { return ChannelLayout{0, 2 * even_pitch, first, 2}; };
  const auto chroma422 = [&](size_t first) {
    return ChannelLayout{0, 2 * even_pitch, first, 4, 1};
  };
  const auto packed = [&](size_t first) { return ChannelLayout{0, 3 * pitch, first, 3}; };
  const auto planar = [&](size_t index) { return ChannelLayout{index * plane, pitch}; };
  switch (image.format) {
      // clang-format off
    case PixelFormat::kGray:      return {planar(0), planar(0), planar(0)};
    case PixelFormat::kNv12:      return {planar(0), chroma420(0), chroma420(1)};
    case PixelFormat::kNv21:      return {planar(0), chroma420(1), chroma420(0)};
    case PixelFormat::kYuyv:      return {luma422(0), chroma422(1), chroma422(3)};
    case PixelFormat::kUyvy:      return {luma422(1), chroma422(0), chroma422(2)};
    case PixelFormat::kRgb:       return {packed(0), packed(1), packed(2)};
    case PixelFormat::kBgr:       return {packed(2), packed(1), packed(0)};
    case PixelFormat::kRgbPlanar: return {planar(0), planar(1), planar(2)};
    case PixelFormat::kBgrPlanar: return {planar(2), planar(1), planar(0)};
    case PixelFormat::kNone:      break;
      // clang-format on
  }
  throw Error(Code::kUnknownFormat, "the pixel format {} is unknown",
              std::to_underlying(image.format));
}

// Throws unless the normalised values fit the input's type.
void CheckRange(const Preprocessing& settings, const TensorInfo& input) {
  const bool integer = input.type == DataType::kUint8 || input.type == DataType::kInt8;
  if (!integer && input.type != DataType::kFloat32 && input.type != DataType::kFloat16) {
    throw Error(Code::kModelUnusable,
                "input \"{}\" is {}, but an image must be float32, float16, uint8 or int8; add "
                "--input-type",
                input.name, TraitsOf(input.type).name);
  }
  const float lowest = input.type == DataType::kInt8 ? -128 : 0;
  for (int32_t c = 0; c < settings.channels(); ++c) {
    const float black = -settings.mean.at(c) / settings.deviation.at(c);
    const float white = black + 255 / settings.deviation.at(c);
    if (!(settings.deviation.at(c) > 0) || !std::isfinite(black) || !std::isfinite(white)) {
      throw Error(Code::kModelUnusable, "input \"{}\" needs a finite --mean, and a --std above 0",
                  input.name);
    }
    if (integer && (black < lowest - 1 || white > lowest + 256 || white - black < 16)) {
      throw Error(Code::kModelUnusable,
                  "input \"{}\" is {}, which cannot hold pixels with this --mean and --std; they "
                  "are on the scale of 0 to 255",
                  input.name, TraitsOf(input.type).name);
    }
  }
}

}  // namespace

ImageLayout::ImageLayout(const Image& image) : Image(image) {
  if (width_stride == 0) width_stride = width;
  if (height_stride == 0) height_stride = height;
  if (roi == Rect{}) roi = {0, 0, width, height};
  CheckGeometry(*this);
  channels = ChannelsOf(*this);
  for (const ChannelLayout& channel : channels) {
    const auto end_after = [&](int32_t rows) {
      return channel.plane +
             ((static_cast<size_t>(rows) + channel.y_shift) >> channel.y_shift) * channel.row_pitch;
    };
    bytes = std::max(bytes, end_after(height));
    frame_pitch = std::max(frame_pitch, end_after(height_stride));
  }
}

ImageInput::ImageInput(const Preprocessing& preprocessing, const TensorInfo& input)
    : Preprocessing(preprocessing) {
  const Shape shape = input.shape.value_or(Shape{});
  channels_last = shape.size() == 4 && shape[1] != channels();
  const auto side = [&](size_t i) { return shape[channels_last ? i - 1 : i]; };
  if (shape.size() != 4 || (shape[0] != 1 && !input.batched()) ||
      shape[channels_last ? 3 : 1] != channels() || std::min(side(2), side(3)) < 1 ||
      std::max(side(2), side(3)) > kMaxImageSide) {
    throw Error(Code::kModelUnusable,
                "input \"{}\" has shape {}, but such an image needs 1x{}xHxW or 1xHxWx{}; fix a "
                "free dimension with --shape",
                input.name, ShapeText(shape), channels(), channels());
  }
  height = static_cast<int32_t>(side(2));
  width = static_cast<int32_t>(side(3));
  CheckRange(*this, input);
}

}  // namespace npud
