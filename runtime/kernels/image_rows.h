// The vector code under DrawImage(), which works on one row at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "proto/tensor/tensor.h"

namespace npud::image_rows {

// Every row of numbers here has room for a whole number of vectors of up to this many.
inline constexpr size_t kMaxLanes = 64;

// An output pixel lies between two source pixels, its taps. The bytes that hold their six samples
// are first collected into up to three streams, each with 16 bytes for four output pixels. This
// says which stream holds which sample.
enum class Streams : uint8_t {
  kGray,        // one with both taps
  kSemiplanar,  // one with both lumas, and one with all chromas
  kPacked,      // one for each tap
  kPlanar,      // one for each channel
};

inline constexpr size_t kBlockBytes = 16;
inline constexpr size_t kBlockPixels = 4;

constexpr size_t StreamOf(Streams streams, size_t channel, size_t tap) {
  if (streams == Streams::kPacked) return tap;
  if (streams == Streams::kPlanar) return channel;
  return streams == Streams::kSemiplanar && channel > 0 ? 1 : 0;
}

// Makes a 32-bit number of one byte of a block, as a vector shuffle reads it.
constexpr uint32_t PickOf(size_t byte_in_block) {
  return 0x80808000U | static_cast<uint32_t>(byte_in_block);
}

struct YuvFactors {
  float black, y, v_to_r, u_to_g, v_to_g, u_to_b;
};

// How to sample any row of one image.
struct Sampling {
  Streams streams = Streams::kGray;
  bool yuv = false;
  bool two_taps = false;  // if not, every weight is zero
  bool to_gray = false;
  YuvFactors factors{};
  size_t width = 0;
  // For each output pixel:
  std::array<std::array<std::vector<uint32_t>, 2>, 3> picks;  // of each channel's taps
  std::vector<float> weights;                                 // of the second tap
};

// From the streams to R, G and B, or to grey in the first of `channels`.
void Sample(const Sampling& sampling, const std::array<const std::byte*, 3>& streams,
            const std::array<float*, 3>& channels);

// to = upper * factors[0] + lower * factors[1] + factors[2]. It alone writes nothing past `count`.
void Blend(const float* upper, const float* lower, const std::array<float, 3>& factors,
           size_t count, float* to);

void Interleave(const std::array<float*, 3>& channels, size_t count, float* to);

// Rewrites the floats, from the same address on, as `type`. Integers round and saturate.
void Narrow(float* values, size_t count, DataType type);

}  // namespace npud::image_rows
