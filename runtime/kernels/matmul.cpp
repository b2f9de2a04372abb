#include "runtime/kernels/matmul.h"

#include <algorithm>
#include <memory>

#include "runtime/kernels/matmul_tiles.h"
#include "runtime/kernels/parallel.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace npud {
namespace {

// Uses the compiler's generic vectors, which work on any CPU. A product of two bytes fits 16 bits.
struct Portable {
  using Vector [[gnu::vector_size(16)]] = int16_t;
  using Sums = Totals;
  static constexpr size_t kStep = 8;
  static constexpr size_t kRows = 2;
  static constexpr bool kExcessOfA = false;
  static constexpr bool kExcessOfB = false;

  static Vector LoadA(const int8_t* from) {
    [[gnu::vector_size(8)]] int8_t bytes;
    std::memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, Vector);
  }
  static Vector LoadB(const int8_t* from) { return LoadA(from); }
  static void Dot(Sums& sums, Vector a, Vector b) {
    using Pairs [[gnu::vector_size(16)]] = int32_t;
    const auto pairs = reinterpret_cast<Pairs>(a * b);
    sums += reinterpret_cast<Sums>((pairs >> 16) + (pairs << 16 >> 16));
  }
  static Totals Total(Sums s0, Sums s1, Sums s2, Sums s3) {
    const auto sum = [](Sums s) { return s[0] + s[1] + s[2] + s[3]; };
    return Totals{sum(s0), sum(s1), sum(s2), sum(s3)};
  }
};

#ifdef __x86_64__
bool HasAvxVnni() {
  std::array<unsigned, 4> words{};
  return __builtin_cpu_supports("avx2") &&
         __get_cpuid_count(7, 1, words.data(), &words[1], &words[2], &words[3]) != 0 &&
         (words[0] & bit_AVXVNNI) != 0;
}
#endif

size_t DivideUp(size_t value, size_t step) { return (value + step - 1) / step; }

}  // namespace

Product ProductOf(const TensorView& a, const TensorView& b, const TensorView& c) {
  const auto n = static_cast<size_t>(b.shape[0]);
  return {reinterpret_cast<const int8_t*>(a.bytes.data()),
          reinterpret_cast<const int8_t*>(b.bytes.data()),
          c.bytes.data(),
          static_cast<size_t>(a.shape[0]),
          n,
          static_cast<size_t>(a.shape[1]),
          n * sizeof(int32_t)};
}

std::span<const ProductKernel> ProductKernels() {
  static const std::array kernels = {
#ifdef __x86_64__
      // NOLINTBEGIN(readability-redundant-casting): GCC's built-in function returns an int.
      ProductKernel{"avx512_vnni", static_cast<bool>(__builtin_cpu_supports("avx512vnni")),
                    MultiplyAvx512Vnni},
      ProductKernel{"avx_vnni", HasAvxVnni(), MultiplyAvxVnni},
      ProductKernel{"avx2", static_cast<bool>(__builtin_cpu_supports("avx2")), MultiplyAvx2},
  // NOLINTEND(readability-redundant-casting)
#endif
      ProductKernel{"portable", true, Tiles<Portable>::Multiply},
  };
  return kernels;
}

void Multiply(const Product& product, const Lease& lease, const ProductKernel* kernel) {
  if (kernel == nullptr) {
    kernel = &*std::ranges::find_if(ProductKernels(), [](auto& k) { return k.supported; });
  }
  // A part's rows of `a` stay in the L2 cache while its rows of `b` stream past.
  constexpr size_t kCachedElements = 96U << 10U;
  constexpr size_t kTileRows = 12;
  const size_t bands = DivideUp(product.m * product.k, kCachedElements);
  const size_t rows = DivideUp(DivideUp(product.m, bands), kTileRows) * kTileRows;
  // There are enough parts to share evenly, each wide enough to repay converting its rows of `a`.
  constexpr size_t kPartsForEachCore = 6;
  const size_t wanted = DivideUp(lease.cores > 1 ? kPartsForEachCore * lease.cores : 1, bands);
  const size_t columns = DivideUp(product.n, wanted * kPanelColumns) * kPanelColumns;
  const size_t across = DivideUp(product.n, columns);

  ParallelFor(lease, DivideUp(product.m, rows) * across, [&](uint32_t index) {
    const size_t row = index / across * rows;
    const size_t column = index % across * columns;
    const Product part{product.a + row * product.k,
                       product.b + column * product.k,
                       product.c + row * product.c_pitch + column * sizeof(int32_t),
                       std::min(rows, product.m - row),
                       std::min(columns, product.n - column),
                       product.k,
                       product.c_pitch};
    struct alignas(64) Line {
      std::array<std::byte, 64> bytes;
    };
    thread_local std::vector<Line> scratch;
    scratch.resize(
        std::max(scratch.size(), DivideUp(ProductScratchBytes(part.m, part.k), sizeof(Line))));
    kernel->multiply(part, reinterpret_cast<std::byte*>(scratch.data()));
  });
}

}  // namespace npud
