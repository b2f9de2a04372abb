// Computes the product with AVX-512 VNNI when `a` has many rows. It transposes `b`, 64 rows at a
// time, so that a register holds sixteen results and needs no horizontal sum.

#include <immintrin.h>

#include "runtime/kernels/matmul_tiles.h"

// NOLINTBEGIN(modernize-avoid-c-arrays,portability-simd-intrinsics): of registers

namespace npud {
namespace {

using Words [[gnu::vector_size(64)]] = uint32_t;

constexpr size_t kBytes = sizeof(Words);
constexpr size_t kLanes = 16;
constexpr size_t kVectors = kPanelColumns / kLanes;
constexpr size_t kRows = 6;

// With the intrinsic, GCC 12 moves the sums to the stack and back at each step.
Words Dot(Words sums, Words unsigned_bytes, Words signed_bytes) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sums;
}

// Loads up to `count` bytes, and fills the rest of the vector with zeros.
Words Load(const int8_t* from, size_t count) {
  return reinterpret_cast<Words>(
      _mm512_maskz_loadu_epi8(count >= kBytes ? ~uint64_t{0} : (uint64_t{1} << count) - 1, from));
}

// Transposes a matrix of 16 x 16 words by interleaving its two halves four times.
[[gnu::always_inline]] inline void Transpose(Words (&rows)[kLanes]) {
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Words mixed[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      const Words x = rows[i];
      const Words y = rows[i + kLanes / 2];
      mixed[2 * i] =
          __builtin_shufflevector(x, y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[2 * i + 1] = __builtin_shufflevector(x, y, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) rows[i] = mixed[i];
  }
}

// VNNI multiplies unsigned by signed bytes, so `b` is shifted up by 128. Each result then has an
// excess of 128 times the sum of its row of `a`, which is subtracted.
class Panels {
 public:
  Panels(const Product& product, std::byte* scratch)
      : p_(product),
        steps_((p_.k + kBytes - 1) / kBytes),
        a_(reinterpret_cast<Words*>(scratch)),
        b_(a_ + p_.m * (steps_ + 1)) {}

  void Run() {
    for (size_t row = 0; row < p_.m; ++row) PackA(row);
    for (size_t column = 0; column < p_.n; column += kPanelColumns) {
      const size_t left = p_.n - column;
      if (left <= kLanes) {
        Panel<1>(column);
      } else if (left <= 2 * kLanes) {
        Panel<2>(column);
      } else {
        Panel<kVectors>(column);
      }
    }
  }

 private:
  static constexpr uint32_t kShift = 0x80808080;

  // Copies a row of `a` to the scratch memory, followed by its negated excess in every lane.
  void PackA(size_t row) {
    Words* to = a_ + row * (steps_ + 1);
    Words sums{};
    for (size_t step = 0; step < steps_; ++step) {
      to[step] = Load(p_.a + row * p_.k + step * kBytes, p_.k - step * kBytes);
      sums = Dot(sums, Words{} + kShift, to[step]);
    }
    uint32_t excess = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) excess += sums[lane];
    to[steps_] = Words{} - excess;
  }

  // Packs the 16 rows of `b` from `column` on, transposed. Rows past the last one repeat it.
  void PackB(size_t column, size_t vector) {
    for (size_t step = 0; step < steps_; ++step) {
      Words rows[kLanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        const int8_t* from =
            p_.b + (column + i < p_.n ? column + i : p_.n - 1) * p_.k + step * kBytes;
        __builtin_prefetch(from + kLanes * p_.k);
        rows[i] = Load(from, p_.k - step * kBytes) ^ kShift;
      }
      Transpose(rows);
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) b_[(step * kLanes + i) * kVectors + vector] = rows[i];
    }
  }

  template <size_t kWidth>
  void Panel(size_t column) {
    for (size_t j = 0; j < kWidth; ++j) PackB(column + j * kLanes, j);
    size_t row = 0;
    for (; row + kRows <= p_.m; row += kRows) Tile<kRows, kWidth>(row, column);
    for (; row + 2 <= p_.m; row += 2) Tile<2, kWidth>(row, column);
    if (row < p_.m) Tile<1, kWidth>(row, column);
  }

  template <size_t kHeight, size_t kWidth>
  [[gnu::noinline]] void Tile(size_t row, size_t column) const {
    const size_t pitch = steps_ + 1;
    const Words* a = a_ + row * pitch;
    Words sums[kHeight][kWidth];
#pragma GCC unroll 24
    for (size_t n = 0; n < kHeight * kWidth; ++n)
      sums[n / kWidth][n % kWidth] = a[n / kWidth * pitch + steps_];
    const auto* words = reinterpret_cast<const uint32_t*>(a);
    for (size_t word = 0, end = (p_.k + 3) / 4; word < end; ++word) {
#pragma GCC unroll 24
      for (size_t n = 0; n < kHeight * kWidth; ++n) {
        Words& sum = sums[n / kWidth][n % kWidth];
        sum = Dot(sum, b_[word * kVectors + n % kWidth],
                  Words{} + words[n / kWidth * pitch * kLanes + word]);
      }
    }
    const size_t left = p_.n - column;
    const uint64_t wanted = left >= kPanelColumns ? ~uint64_t{0} : (uint64_t{1} << left) - 1;
    std::byte* const c = p_.c + row * p_.c_pitch + column * sizeof(int32_t);
    const size_t c_pitch = p_.c_pitch;
#pragma GCC unroll 24
    for (size_t n = 0; n < kHeight * kWidth; ++n) {
      _mm512_mask_storeu_epi32(c + n / kWidth * c_pitch + n % kWidth * kBytes,
                               static_cast<uint16_t>(wanted >> (n % kWidth * kLanes)),
                               reinterpret_cast<__m512i>(sums[n / kWidth][n % kWidth]));
    }
  }

  const Product p_;
  const size_t steps_;
  Words* const a_;
  Words* const b_;
};

}  // namespace

void MultiplyByPanels(const Product& product, std::byte* scratch) {
  Panels(product, scratch).Run();
}

}  // namespace npud

// NOLINTEND(modernize-avoid-c-arrays,portability-simd-intrinsics)
