// Applies an operator to strided views, a tile at a time.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/kernels/elementwise_loops.h"

namespace npud::elementwise {

using Dimensions = std::array<int64_t, kMaxViewRank>;

struct View {
  std::byte* first = nullptr;  // The address needs no alignment.
  DataType type = DataType::kUndefined;
  Dimensions strides{};  // Strides count elements.
};

// Describes one use of an operator. No dimension may be empty, and no input may overlap the output
// unless it is the same view.
struct Application {
  size_t rank = 0;
  Dimensions shape{};
  std::array<View, 3> views;  // The output comes first, then one or two inputs.
};

struct Operation {
  Operator op{};
  DataType arithmetic = DataType::kUndefined;
  Scalar alpha;

  size_t view_count() const { return Has(op, kBinary) ? 3 : 2; }
};

// Runs the applications in parallel, so none may write what another touches. The caller must have
// checked that KernelFor() and ConversionFor() support the operation and every view.
void Apply(Operation operation, std::span<const Application> applications, const Lease& lease);

}  // namespace npud::elementwise
