// Provides the innermost loops of the elementwise operators, in the vector instructions that suit
// this CPU. The loops take dense, aligned arrays.
#pragma once

#include "proto/tensor/elementwise.h"

namespace npud::elementwise {

// A kernel's `count` must be a multiple of this. Every element then goes through the same code, so
// a result never depends on its element's position.
inline constexpr size_t kGroup = 32;

// `out` may be `x` or `y`.
using Kernel = void (*)(const void* x, const void* y, void* out, size_t count, const Scalar& alpha);
using Conversion = void (*)(const void* from, void* to, size_t count);

// Returns the kernel, or null if the operator does not support the type. Arithmetic is done in
// float32, float64, complex128, int32 or int64.
Kernel KernelFor(Operator op, DataType arithmetic);
// Returns a kernel whose operands and results are all float16 or all bfloat16, and which computes
// in float32. Returns null unless IsQuick(op) holds and the CPU has AVX2 and FMA.
Kernel NarrowKernelFor(Operator op, DataType type);
// Returns the conversion to or from an arithmetic type, or null if neither type is one. It is also
// null if the other type's elements are not whole bytes.
Conversion ConversionFor(DataType from, DataType to);

}  // namespace npud::elementwise
