// The innermost loops of the elementwise operators, in the widest vectors that this processor has.
// They take dense, aligned arrays.
#pragma once

#include "proto/tensor/elementwise.h"

namespace npud::elementwise {

// A kernel's count is a multiple of this. So no element goes through other code than the rest, and
// a result never depends on where its element lies.
inline constexpr size_t kGroup = 32;

// `out` may be `x` or `y`.
using Kernel = void (*)(const void* x, const void* y, void* out, size_t count, const Scalar& alpha);
using Conversion = void (*)(const void* from, void* to, size_t count);

// Arithmetic is in float32, float64, complex128, int32 or int64. Null if the operator lacks the
// type.
Kernel KernelFor(Operator op, DataType arithmetic);
// For operands and results that are all float16 or all bfloat16, with the results of float32
// arithmetic. Null unless the operator is quick and the processor suits.
Kernel NarrowKernelFor(Operator op, DataType type);
// Between a type of arithmetic and any type of whole bytes. Null for others.
Conversion ConversionFor(DataType from, DataType to);

}  // namespace npud::elementwise
