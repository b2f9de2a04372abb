// These functions do arithmetic on sizes and ranges of bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace npud {

constexpr uint64_t RoundUp(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

inline bool Overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

}  // namespace npud
