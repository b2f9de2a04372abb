#include "runtime/kernels/matmul_x86.h"

namespace npud {
namespace {

struct Avx2 {
  using Vector = __m256i;
  using Sums = Sums256;
  static constexpr size_t kStep = 16;
  static constexpr size_t kRows = 2;
  static constexpr uint32_t kBias = 0;

  static Vector LoadA(const int8_t* from) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from); }
  static void Dot(Sums& sums, Vector a, Vector b) {
    sums += reinterpret_cast<Sums>(_mm256_madd_epi16(a, b));
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) { return Total256(s0, s1, s2, s3); }
};

}  // namespace

void MultiplyAvx2(const Product& product, std::byte* scratch) {
  Tiles<Avx2>::Multiply(product, scratch);
}

}  // namespace npud
