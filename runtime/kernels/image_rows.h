// Declares the vector code under DrawImage(), which works on one row at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "proto/tensor/tensor.h"

namespace npud::image_rows {

// Every row passed to these functions must have room for whole vectors of this many elements.
inline constexpr size_t kMaxLanes = 64;

// An output pixel lies between two source pixels, its taps. The bytes that hold their six samples
// are first collected into up to three streams, each with 16 bytes for four output pixels. This
// says which stream holds which sample.
enum class Streams : uint8_t {
  kGray,        // One stream holds both taps.
  kSemiplanar,  // One stream holds both lumas, and another all the chromas.
  kPacked,      // Each tap has a stream.
  kPlanar,      // Each channel has a stream.
};

inline constexpr size_t kBlockBytes = 16;
inline constexpr size_t kBlockPixels = 4;

constexpr size_t StreamOf(Streams streams, size_t channel, size_t tap) {
  if (streams == Streams::kPacked) return tap;
  if (streams == Streams::kPlanar) return channel;
  return streams == Streams::kSemiplanar && channel > 0 ? 1 : 0;
}

// Returns the shuffle control that zero-extends one byte of a block to 32 bits.
constexpr uint32_t PickOf(size_t byte_in_block) {
  return 0x80808000U | static_cast<uint32_t>(byte_in_block);
}

struct YuvFactors {
  float black, y, v_to_r, u_to_g, v_to_g, u_to_b;
};

// Describes how to sample any row of one image.
struct Sampling {
  Streams streams = Streams::kGray;
  bool yuv = false;
  bool two_taps = false;  // If this is false, every weight is zero.
  bool to_gray = false;
  YuvFactors factors{};
  size_t width = 0;
  // Each output pixel has a PickOf() for each channel and tap, and a weight for its second tap.
  std::array<std::array<std::vector<uint32_t>, 2>, 3> picks;
  std::vector<float> weights;
};

// Converts the streams to rows of R, G and B, or to one grey row in the first of `channels`.
void Sample(const Sampling& sampling, const std::array<const std::byte*, 3>& streams,
            const std::array<float*, 3>& channels);

// Computes to = upper * factors[0] + lower * factors[1] + factors[2]. Unlike the other functions
// here, it writes nothing past `count`.
void Blend(const float* upper, const float* lower, const std::array<float, 3>& factors,
           size_t count, float* to);

void Interleave(const std::array<float*, 3>& channels, size_t count, float* to);

// Rewrites the floats, from the same address on, as `type`. Integers round and saturate.
void Narrow(float* values, size_t count, DataType type);

}  // namespace npud::image_rows
