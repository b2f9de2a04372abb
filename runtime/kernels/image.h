// Converts, scales and normalises an image in one pass.
#pragma once

#include "proto/tensor/image.h"
#include "runtime/devices/device.h"

namespace npud {

// Where the result goes. It is aligned for its type.
struct Canvas {
  std::byte* data = nullptr;
  DataType type = DataType::kUint8;  // or kInt8, kFloat16 or kFloat32
  int32_t width = 0;
  int32_t height = 0;
  bool channels_last = false;
  size_t row_pitch = 0;  // in bytes
  size_t plane_pitch = 0;
};

// Gives what converting all of the ROI to RGB and then scaling it bilinearly would, but converts
// only the pixels that count. Reads nothing past `source.bytes` from `pixels`.
void DrawImage(const ImageLayout& source, const std::byte* pixels, const Preprocessing& settings,
               const Canvas& canvas, const Lease& lease);

// About how long that takes on one core.
Duration DrawingTime(int32_t width, int32_t height);

}  // namespace npud
