// Converts, scales and normalises an image in one pass.
#pragma once

#include "proto/tensor/image.h"
#include "runtime/devices/device.h"

namespace npud {

// Describes where the result goes. `data` must be aligned for `type`.
struct Canvas {
  std::byte* data = nullptr;
  DataType type = DataType::kUint8;  // It may also be kInt8, kFloat16 or kFloat32.
  int32_t width = 0;
  int32_t height = 0;
  bool channels_last = false;
  size_t row_pitch = 0;  // Both pitches are in bytes.
  size_t plane_pitch = 0;
};

// Draws the source's ROI on the canvas. The result is that of converting the whole ROI to RGB and
// scaling it bilinearly, but only the sampled pixels are converted. Reads at most `source.bytes`
// bytes of `pixels`.
void DrawImage(const ImageLayout& source, const std::byte* pixels, const Preprocessing& settings,
               const Canvas& canvas, const Lease& lease);

// Estimates how long DrawImage() takes on one core for a canvas of this size.
Duration EstimateDrawTime(int32_t width, int32_t height);

}  // namespace npud
