// Multiplies 8-bit matrices exactly on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace npud {

struct Lease;

// Describes c = a times the transpose of b. All three are row-major, and need no alignment.
struct Product {
  const int8_t* a;  // It has m x k elements.
  const int8_t* b;  // It has n x k elements.
  std::byte* c;     // It has m x n elements of int32.
  size_t m, n, k;
  size_t c_pitch;  // The rows of `c` start this many bytes apart.
};

struct ProductKernel {
  const char* name;
  bool supported;  // This CPU can run the kernel.
  // `scratch` must be aligned to 64 bytes, and hold ProductScratchBytes().
  void (*multiply)(const Product& product, std::byte* scratch);
};

// A kernel may transpose kPanelColumns rows of `b` at once, if k is at most kLongestPanel.
inline constexpr size_t kPanelColumns = 64;
inline constexpr size_t kLongestPanel = 8192;

constexpr size_t ProductScratchBytes(size_t m, size_t k) {
  return (m + 4) * (2 * k + 128) + (k <= kLongestPanel ? kPanelColumns * (k + 64) : 0);
}

// Returns all the kernels, supported or not, with the fastest first.
std::span<const ProductKernel> ProductKernels();

// Computes the product with `kernel`, or else the fastest supported one. No size may be zero.
void Multiply(const Product& product, const Lease& lease, const ProductKernel* kernel = nullptr);

}  // namespace npud
