// The vector code under DrawImage(), which works on one row at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "proto/core/tensor.h"

namespace npud::image_rows {

// Every row of numbers here has room for a whole number of vectors of up to this many.
inline constexpr size_t kMaxLanes = 64;

// An output pixel lies between two source pixels, its taps. Their six samples are fetched as up
// to three 32-bit words. This says which word holds which.
enum class Words : uint8_t {
  kGray,        // one word with both taps
  kSemiplanar,  // one with both lumas, and one with all chromas
  kPacked,      // one for each tap
  kPlanar,      // one for each channel
};

constexpr size_t WordOf(Words words, size_t channel, size_t tap) {
  if (words == Words::kPacked) return tap;
  if (words == Words::kPlanar) return channel;
  return words == Words::kSemiplanar && channel > 0 ? 1 : 0;
}

struct YuvFactors {
  float black, y, v_to_r, u_to_g, v_to_g, u_to_b;
};

// How to sample any row of one image.
struct Sampling {
  Words words = Words::kGray;
  bool yuv = false;
  bool two_taps = false;  // if not, every weight is zero
  bool to_gray = false;
  YuvFactors factors{};
  size_t width = 0;
  // For each output pixel:
  std::array<std::vector<int32_t>, 3> offsets;  // of each word in its row
  std::array<std::array<std::vector<uint32_t>, 2>, 3>
      shifts;                  // of each channel's taps in their words
  std::vector<float> weights;  // of the second tap
};

// From each word's row to R, G and B, or to grey in the first of `channels`.
void Sample(const Sampling& sampling, const std::array<const std::byte*, 3>& rows,
            const std::array<float*, 3>& channels);

// to = upper * factors[0] + lower * factors[1] + factors[2]
void Blend(const float* upper, const float* lower, const std::array<float, 3>& factors,
           size_t count, float* to);

void Interleave(const std::array<float*, 3>& channels, size_t count, float* to);

// Rewrites the floats, from the same address on, as `type`. Integers round and saturate.
void Narrow(float* values, size_t count, DataType type);

}  // namespace npud::image_rows
