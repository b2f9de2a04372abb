// Converts to and from the 16-bit floats. Narrowing rounds to the nearest value, with ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace npud {

inline float FromBfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

inline uint16_t ToBfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<uint16_t>((nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U)) >>
                               16U);
}

inline float FromFloat16(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7fffU) << 13U;
  // Scaling moves the exponent to its new bias, and makes subnormal numbers normal.
  const uint32_t wide = magnitude >= 0x0f800000U
                            ? magnitude | 0x7f800000U
                            : std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  return std::bit_cast<float>((bits & 0x8000U) << 16U | wide);
}

inline uint16_t ToFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  uint32_t narrow = (magnitude - (112U << 23U) + 0xfffU + (magnitude >> 13U & 1U)) >> 13U;
  // The last place of 0.5F is worth the least subnormal float16, so adding 0.5F rounds to a
  // multiple of that number.
  if (magnitude < 113U << 23U)
    narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
             std::bit_cast<uint32_t>(0.5F);
  if (magnitude >= 143U << 23U) narrow = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  return static_cast<uint16_t>((bits >> 16U & 0x8000U) | narrow);
}

}  // namespace npud
