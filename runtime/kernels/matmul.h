// Exact products of 8-bit matrices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace npud {

struct Lease;

// c = a times the transpose of b. All are row-major, and need no alignment.
struct Product {
  const int8_t* a;  // m x k
  const int8_t* b;  // n x k
  std::byte* c;     // m x n of int32
  size_t m, n, k;
  size_t c_pitch;  // bytes from one row of c to the next
};

struct ProductKernel {
  const char* name;
  bool supported;  // by this processor
  // `scratch` is aligned to 64, and has ProductScratchBytes().
  void (*multiply)(const Product& product, std::byte* scratch);
};

// A kernel may transpose this many rows of b at once, if they are no longer than this.
inline constexpr size_t kPanelColumns = 64;
inline constexpr size_t kLongestPanel = 8192;

constexpr size_t ProductScratchBytes(size_t m, size_t k) {
  return (m + 4) * (2 * k + 128) + (k <= kLongestPanel ? kPanelColumns * (k + 64) : 0);
}

// The fastest first.
std::span<const ProductKernel> ProductKernels();

// With the fastest kernel that is supported, unless one is given. No size may be zero.
void Multiply(const Product& product, const Lease& lease, const ProductKernel* kernel = nullptr);

}  // namespace npud
