// The one algorithm behind every ProductKernel, for an instruction set `Isa` that has:
//
//   Vector, kStep     a register, and how many matrix elements one holds
//   Sums              a register of 32-bit sums, which is zero when value-initialised
//   kRows             how many rows of a the registers allow in a tile
//   kBias             what LoadB() adds to each element
//   LoadA(), LoadB()  from kStep bytes anywhere
//   Dot(sums, a, b)   adds the products, with no saturation
//   Total(s0..s3)     the sum of each
//
// Both operands run along k, so each result is a dot product, and b needs no transposing. The
// usual 8-bit instruction before VNNI saturates at 16 bits, so those kernels widen first.
//
// Each kernel's file is compiled for its own instructions. Its Isa must have internal linkage.
#pragma once

#include <array>
#include <cstring>

#include "runtime/kernels/matmul.h"

namespace npud {

using Totals [[gnu::vector_size(16)]] = uint32_t;

void MultiplyAvx2(const Product& product, std::byte* scratch);
void MultiplyAvxVnni(const Product& product, std::byte* scratch);
void MultiplyAvx512Vnni(const Product& product, std::byte* scratch);

template <typename Isa>
class Tiles {
 public:
  static void Multiply(const Product& product, std::byte* scratch) {
    Tiles(product, scratch).Run();
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr size_t kStep = Isa::kStep;
  static constexpr size_t kColumns = 4;

  Tiles(const Product& product, std::byte* scratch)
      : p_(product),
        steps_((p_.k + kStep - 1) / kStep),
        a_(reinterpret_cast<Vector*>(scratch)),
        b_(a_ + p_.m * steps_),
        bias_(reinterpret_cast<uint32_t*>(b_ + kColumns * steps_)) {}

  void Run() {
    for (size_t row = 0; row < p_.m; ++row) PackA(row);
    // Converting b beforehand pays once it is used for several tiles.
    const bool pack_b = p_.m > Isa::kRows || p_.k < kStep;
    for (size_t column = 0; column < p_.n; column += kColumns) {
      for (size_t j = 0; j < kColumns; ++j)
        b_rows_[j] = p_.b + (column + j < p_.n ? column + j : column) * p_.k;
      if (pack_b) {
        PackB();
        Panel<true>(column);
      } else {
        Panel<false>(column);
      }
    }
  }

  // The last step ends where the row does, so it overlaps the one before. In a, that part is zero.
  void PackA(size_t row) {
    const int8_t* from = p_.a + row * p_.k;
    const size_t rest = p_.k - (steps_ - 1) * kStep;
    for (size_t step = 0; step + 1 < steps_; ++step)
      a_[row * steps_ + step] = Isa::LoadA(from + step * kStep);
    a_[row * steps_ + steps_ - 1] = Isa::LoadA(RightAligned(from + p_.k - rest, rest).data());
    if constexpr (Isa::kBias != 0) {
      int32_t sum = 0;
      for (size_t i = 0; i < p_.k; ++i) sum += from[i];
      bias_[row] = static_cast<uint32_t>(sum) * Isa::kBias;
    }
  }

  void PackB() {
    for (size_t j = 0; j < kColumns; ++j) {
      const int8_t* from = b_rows_[j];
      Vector* to = b_ + j;
      for (size_t step = 1; step < steps_; ++step, from += kStep, to += kColumns)
        *to = Isa::LoadB(from);
      *to = p_.k < kStep ? Isa::LoadB(RightAligned(from, p_.k).data())
                         : Isa::LoadB(b_rows_[j] + p_.k - kStep);
    }
  }

  static std::array<int8_t, kStep> RightAligned(const int8_t* from, size_t count) {
    std::array<int8_t, kStep> padded{};
    std::memcpy(&padded[kStep - count], from, count);
    return padded;
  }

  template <bool kPacked>
  void Panel(size_t column) const {
    size_t row = 0;
    for (; row + Isa::kRows <= p_.m; row += Isa::kRows) Tile<Isa::kRows, kPacked>(row, column);
    for (; row < p_.m; ++row) Tile<1, kPacked>(row, column);
  }

  template <size_t kRows, bool kPacked>
  void Tile(size_t row, size_t column) const {
    typename Isa::Sums sums[kRows][kColumns] =
        {};  // NOLINT(modernize-avoid-c-arrays): of registers
    const Vector* a = a_ + row * steps_;
    const size_t last = p_.k - kStep;
    for (size_t step = 0; step < steps_; ++step) {
      // The next panel, once: the processor's own prefetching loses track of four short rows.
      if (!kPacked || row == 0) __builtin_prefetch(b_rows_[0] + kColumns * (p_.k + step * kStep));
#pragma GCC unroll 4
      for (size_t j = 0; j < kColumns; ++j) {
        const Vector b = kPacked
                             ? b_[step * kColumns + j]
                             : Isa::LoadB(b_rows_[j] + (step * kStep < last ? step * kStep : last));
#pragma GCC unroll 4
        for (size_t i = 0; i < kRows; ++i) Isa::Dot(sums[i][j], a[i * steps_ + step], b);
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kRows; ++i) {
      Totals totals = Isa::Total(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
      if constexpr (Isa::kBias != 0) totals -= bias_[row + i];
      std::byte* to = p_.c + (row + i) * p_.c_pitch + column * sizeof(int32_t);
      if (column + kColumns <= p_.n) {
        std::memcpy(to, &totals, sizeof totals);
      } else {
        const Totals some = totals;
        std::memcpy(to, &some, (p_.n - column) * sizeof(int32_t));
      }
    }
  }

  const Product p_;
  const size_t steps_;
  Vector* const a_;
  Vector* const b_;
  uint32_t* const bias_;
  std::array<const int8_t*, kColumns> b_rows_{};
};

}  // namespace npud
