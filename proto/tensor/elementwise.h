// Describes elementwise operators on strided views of device memory, for clients and the daemon.
#pragma once

#include <optional>

#include "proto/tensor/tensor.h"

namespace npud::elementwise {

enum class Operator : uint32_t {
#define NPUD_OPERATOR(name, domain, result) k##name,
#define NPUD_UNARY NPUD_OPERATOR
#include "proto/tensor/operators.def"
};

enum Domain : uint32_t { kReal = 0, kComplex = 1, kIntegers = 2, kBinary = 4, kQuick = 8 };

inline constexpr std::array kDomains = {
#define NPUD_OPERATOR(name, domain, result) uint32_t{domain},
#define NPUD_UNARY NPUD_OPERATOR
#include "proto/tensor/operators.def"
};

constexpr bool Has(Operator op, Domain domain) {
  return (kDomains.at(static_cast<size_t>(op)) & domain) != 0;
}

constexpr bool IsQuick(Operator op) {
  return Has(op, kIntegers) || Has(op, kBinary) || Has(op, kQuick);
}

inline constexpr size_t kMaxViewRank = 8;
inline constexpr size_t kMaxListLength = 16384;

// Holds a number in the form that each type of arithmetic needs.
struct Scalar {
  double real = 0;
  double imaginary = 0;
  int64_t integer = 0;
};

// Bounds the bytes that a view touches, as offsets within its allocation.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

// Returns the extent of a view whose first element is at byte `offset`, or nothing on overflow.
// Strides count elements. The view must have no empty dimension.
inline std::optional<Extent> ExtentOf(int64_t offset, std::span<const int64_t> shape,
                                      std::span<const int64_t> strides, DataType type) {
  const int64_t width = TraitsOf(type).bits / 8;
  Extent extent{offset};
  if (__builtin_add_overflow(offset, width, &extent.end)) return {};
  for (size_t i = 0; i < shape.size(); ++i) {
    int64_t reach = 0;
    int64_t& edge = strides[i] < 0 ? extent.begin : extent.end;
    if (__builtin_mul_overflow(shape[i] - 1, strides[i], &reach) ||
        __builtin_mul_overflow(reach, width, &reach) ||
        __builtin_add_overflow(edge, reach, &edge)) {
      return {};
    }
  }
  return extent;
}

}  // namespace npud::elementwise
