#include "runtime/kernels/matmul_x86.h"

namespace npud {
namespace {

// VNNI multiplies unsigned by signed bytes, so `b` is shifted up by 128.
struct Avx512Vnni {
  using Vector = __m512i;
  using Sums [[gnu::vector_size(64)]] = uint32_t;
  static constexpr size_t kStep = 64;
  static constexpr size_t kRows = 4;
  static constexpr bool kExcessOfA = true;
  static constexpr bool kExcessOfB = false;

  static Vector LoadA(const int8_t* from) { return _mm512_loadu_si512(from); }
  static Vector LoadB(const int8_t* from) { return LoadA(from) ^ _mm512_set1_epi8(INT8_MIN); }
  static void Dot(Sums& sums, Vector a, Vector b) {
    sums = reinterpret_cast<Sums>(_mm512_dpbusd_epi32(reinterpret_cast<Vector>(sums), b, a));
  }
  static Sums256 Fold(Sums s) {
    return __builtin_shufflevector(s, s, 0, 1, 2, 3, 4, 5, 6, 7) +
           __builtin_shufflevector(s, s, 8, 9, 10, 11, 12, 13, 14, 15);
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) {
    return Total256(Fold(s0), Fold(s1), Fold(s2), Fold(s3));
  }
};

}  // namespace

void MultiplyAvx512Vnni(const Product& product, std::byte* scratch) {
  constexpr size_t kRowsThatRepayTransposing = 24;
  if (product.m >= kRowsThatRepayTransposing && product.k <= kLongestPanel)
    return MultiplyByPanels(product, scratch);
  Tiles<Avx512Vnni>::Multiply(product, scratch);
}

}  // namespace npud
