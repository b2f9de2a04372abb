// Implements the algorithm that all ProductKernels share, for an instruction set `Isa` in which:
//
//   Vector            is a register that holds kStep matrix elements.
//   Sums              is a register of 32-bit sums, which is zero when value-initialised.
//   kRows             is the number of rows of `a` that the registers allow in a tile.
//   LoadA(), LoadB()  load kStep bytes from any address.
//   Dot(sums, a, b)   adds the products modulo 2^32, and perhaps an excess to subtract later.
//   kExcessOfA        says that an excess depends on `a` alone; Dot(a, zeros) finds it.
//   kExcessOfB        says that an excess depends on `b` alone; Dot(zeros, b) finds it.
//   Total(s0..s3)     returns the sum of each register's elements.
//
// Both operands run along k, so each result is a dot product, and `b` needs no transposing. The
// usual 8-bit instruction before VNNI saturates at 16 bits, so kernels without VNNI widen first.
//
// Each kernel's file is compiled for its own instructions, so its Isa must have internal linkage.
#pragma once

#include <array>
#include <cstring>

#include "runtime/kernels/matmul.h"

namespace npud {

using Totals [[gnu::vector_size(16)]] = uint32_t;

void MultiplyAvx2(const Product& product, std::byte* scratch);
void MultiplyAvxVnni(const Product& product, std::byte* scratch);
void MultiplyAvx512Vnni(const Product& product, std::byte* scratch);
// This kernel also needs AVX-512 VNNI, and a k of at most kLongestPanel.
void MultiplyByPanels(const Product& product, std::byte* scratch);

template <typename Isa>
class Tiles {
 public:
  static void Multiply(const Product& product, std::byte* scratch) {
    Tiles(product, scratch).Run();
  }

 private:
  using Vector = Isa::Vector;
  static constexpr size_t kStep = Isa::kStep;
  static constexpr size_t kColumns = 4;

  using Sums = Isa::Sums;

  Tiles(const Product& product, std::byte* scratch)
      : p_(product),
        steps_((p_.k + kStep - 1) / kStep),
        a_(reinterpret_cast<Vector*>(scratch)),
        b_(a_ + p_.m * steps_),
        excess_of_a_(reinterpret_cast<uint32_t*>(b_ + kColumns * steps_)) {}

  void Run() {
    for (size_t row = 0; row < p_.m; ++row) PackA(row);
    // Converting `b` beforehand pays once it is used for several tiles.
    const bool pack_b = p_.m > Isa::kRows || p_.k < kStep || Isa::kExcessOfB;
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

  // Converts a row of `a` into the scratch memory. The last step ends where the row does, so it
  // overlaps the step before. The overlap is zeroed in `a`, so that it is not counted twice.
  void PackA(size_t row) {
    const int8_t* from = p_.a + row * p_.k;
    const size_t rest = p_.k - (steps_ - 1) * kStep;
    Vector* to = a_ + row * steps_;
    for (size_t step = 0; step + 1 < steps_; ++step) to[step] = Isa::LoadA(from + step * kStep);
    to[steps_ - 1] = Isa::LoadA(RightAligned(from + p_.k - rest, rest).data());
    if constexpr (Isa::kExcessOfA) {
      Sums sums{};
      for (size_t step = 0; step < steps_; ++step)
        Isa::Dot(sums, to[step], Isa::LoadB(kZeros.data()));
      excess_of_a_[row] = Isa::Total(sums, sums, sums, sums)[0];
    }
  }

  void PackB() {
    Sums sums[kColumns] = {};  // NOLINT(modernize-avoid-c-arrays,misc-const-correctness)
    for (size_t step = 0; step < steps_; ++step) {
      PrefetchNextPanel(step);
#pragma GCC unroll 4
      for (size_t j = 0; j < kColumns; ++j) {
        const Vector b =
            p_.k < kStep ? Isa::LoadB(RightAligned(b_rows_[j], p_.k).data()) : LoadB(j, step);
        b_[step * kColumns + j] = b;
        if constexpr (Isa::kExcessOfB) Isa::Dot(sums[j], Isa::LoadA(kZeros.data()), b);
      }
    }
    excess_of_b_ = Isa::Total(sums[0], sums[1], sums[2], sums[3]);
  }

  Vector LoadB(size_t j, size_t step) const {
    const size_t last = p_.k - kStep;
    return Isa::LoadB(b_rows_[j] + (step * kStep < last ? step * kStep : last));
  }

  // The hardware prefetcher loses track of four short rows.
  void PrefetchNextPanel(size_t step) const {
    constexpr size_t kLine = 64;
    for (size_t i = 0; i < kColumns * kStep; i += kLine)
      __builtin_prefetch(b_rows_[0] + kColumns * (p_.k + step * kStep) + i);
  }

  static std::array<int8_t, kStep> RightAligned(const int8_t* from, size_t count) {
    std::array<int8_t, kStep> padded{};
    std::memcpy(&padded[kStep - count], from, count);
    return padded;
  }

  template <bool kPacked>
  [[gnu::noinline]] void Panel(size_t column) const {
    size_t row = 0;
    for (; row + Isa::kRows <= p_.m; row += Isa::kRows) Tile<Isa::kRows, kPacked>(row, column);
    for (; row < p_.m; ++row) Tile<1, kPacked>(row, column);
  }

  template <size_t kRows, bool kPacked>
  [[gnu::always_inline]] void Tile(size_t row, size_t column) const {
    Sums sums[kRows][kColumns] = {};  // NOLINT(modernize-avoid-c-arrays): of registers
    const Vector* a = a_ + row * steps_;
    for (size_t step = 0; step < steps_; ++step) {
      if constexpr (!kPacked) PrefetchNextPanel(step);
#pragma GCC unroll 4
      for (size_t j = 0; j < kColumns; ++j) {
        const Vector b = kPacked ? b_[step * kColumns + j] : LoadB(j, step);
#pragma GCC unroll 4
        for (size_t i = 0; i < kRows; ++i) Isa::Dot(sums[i][j], a[i * steps_ + step], b);
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kRows; ++i) {
      Totals totals = Isa::Total(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
      if constexpr (Isa::kExcessOfA) totals -= excess_of_a_[row + i];
      if constexpr (Isa::kExcessOfB) totals -= excess_of_b_;
      std::byte* to = p_.c + (row + i) * p_.c_pitch + column * sizeof(int32_t);
      if (column + kColumns <= p_.n) {
        std::memcpy(to, &totals, sizeof totals);
      } else {
        const Totals some = totals;
        std::memcpy(to, &some, (p_.n - column) * sizeof(int32_t));
      }
    }
  }

  static constexpr std::array<int8_t, kStep> kZeros{};

  const Product p_;
  const size_t steps_;
  Vector* const a_;
  Vector* const b_;
  uint32_t* const excess_of_a_;
  Totals excess_of_b_{};
  std::array<const int8_t*, kColumns> b_rows_{};
};

}  // namespace npud
