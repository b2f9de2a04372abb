// Holds the code that the x86 kernels share. Each compiles its own copy, for its instruction set.
#pragma once

#include <immintrin.h>

#include "runtime/kernels/matmul_tiles.h"

namespace npud {

using Sums256 [[gnu::vector_size(32)]] = uint32_t;

[[gnu::always_inline]] static inline Totals Total256(Sums256 s0, Sums256 s1, Sums256 s2,
                                                     Sums256 s3) {
  const auto pairs = [](Sums256 x, Sums256 y) {
    return __builtin_shufflevector(x, y, 0, 8, 1, 9, 4, 12, 5, 13) +
           __builtin_shufflevector(x, y, 2, 10, 3, 11, 6, 14, 7, 15);
  };
  const Sums256 low = pairs(s0, s1);
  const Sums256 high = pairs(s2, s3);
  const Sums256 halves = __builtin_shufflevector(low, high, 0, 1, 8, 9, 4, 5, 12, 13) +
                         __builtin_shufflevector(low, high, 2, 3, 10, 11, 6, 7, 14, 15);
  return __builtin_shufflevector(halves, halves, 0, 1, 2, 3) +
         __builtin_shufflevector(halves, halves, 4, 5, 6, 7);
}

}  // namespace npud
