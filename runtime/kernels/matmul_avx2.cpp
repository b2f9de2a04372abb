#include "runtime/kernels/matmul_x86.h"

namespace npud {
namespace {

struct Avx2 {
  using Vector = __m256i;
  using Sums = Sums256;
  static constexpr size_t kStep = 16;
  static constexpr size_t kRows = 2;
  static constexpr bool kExcessOfA = false;
  static constexpr bool kExcessOfB = false;

  static Vector LoadA(const int8_t* from) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from); }
  static void Dot(Sums& sums, Vector a, Vector b) {
    sums += reinterpret_cast<Sums>(_mm256_madd_epi16(a, b));
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) { return Total256(s0, s1, s2, s3); }
};

// Winograd's inner product: (a0 + b1)(a1 + b0) is a0 b0 + a1 b1, and the excesses a0 a1 and b0 b1.
// That trades half the multiplications for additions, which more of a core's units can do.
struct Avx2Paired : Avx2 {
  using Half [[gnu::vector_size(32)]] = int16_t;
  struct Vector {
    Half first, second;
  };
  static constexpr size_t kStep = 2 * Avx2::kStep;
  static constexpr bool kExcessOfA = true;
  static constexpr bool kExcessOfB = true;

  static Vector LoadA(const int8_t* from) {
    return {reinterpret_cast<Half>(Avx2::LoadA(from)),
            reinterpret_cast<Half>(Avx2::LoadA(from + Avx2::kStep))};
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from); }
  static void Dot(Sums& sums, const Vector& a, Vector b) {
    // This keeps `b` in registers. The compiler would reload it for each row, and be load-bound.
    asm("" : "+x"(b.first));
    asm("" : "+x"(b.second));
    Avx2::Dot(sums, reinterpret_cast<__m256i>(a.first + b.second),
              reinterpret_cast<__m256i>(a.second + b.first));
  }
};

}  // namespace

void MultiplyAvx2(const Product& product, std::byte* scratch) {
  // For a smaller k, finding the excesses costs more than pairing saves.
  constexpr size_t kShortestPaired = 512;
  const bool paired = product.m > Avx2::kRows && product.k >= kShortestPaired;
  (paired ? Tiles<Avx2Paired>::Multiply : Tiles<Avx2>::Multiply)(product, scratch);
}

}  // namespace npud
