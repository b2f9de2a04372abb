#include "runtime/kernels/matmul_x86.h"

namespace npud {
namespace {

// VNNI multiplies unsigned by signed bytes, so `b` is shifted up by 128.
struct AvxVnni {
  using Vector = __m256i;
  using Sums = Sums256;
  static constexpr size_t kStep = 32;
  static constexpr size_t kRows = 3;
  static constexpr bool kExcessOfA = true;
  static constexpr bool kExcessOfB = false;

  static Vector LoadA(const int8_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const Vector*>(from));
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from) ^ _mm256_set1_epi8(INT8_MIN); }
  static void Dot(Sums& sums, Vector a, Vector b) {
    sums = reinterpret_cast<Sums>(_mm256_dpbusd_avx_epi32(reinterpret_cast<Vector>(sums), b, a));
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) { return Total256(s0, s1, s2, s3); }
};

}  // namespace

void MultiplyAvxVnni(const Product& product, std::byte* scratch) {
  Tiles<AvxVnni>::Multiply(product, scratch);
}

}  // namespace npud
