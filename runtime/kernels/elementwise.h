// Applies an operator to strided views, a tile at a time.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/kernels/elementwise_loops.h"

namespace npud::elementwise {

using Dimensions = std::array<int64_t, kMaxViewRank>;

struct View {
  std::byte* first = nullptr;  // needs no alignment
  DataType type = DataType::kUndefined;
  Dimensions strides{};  // in elements
};

// One use of an operator. No dimension is empty, and no input overlaps the output unless it is the
// same view.
struct Application {
  size_t rank = 0;
  Dimensions shape{};
  std::array<View, 3> views;  // the output, then one input or two
};

struct Operation {
  Operator op{};
  DataType arithmetic = DataType::kUndefined;
  Scalar alpha;

  size_t view_count() const { return Has(op, kBinary) ? 3 : 2; }
};

// The applications run side by side. The kernel, and the views' conversions, must exist.
void Apply(Operation operation, std::span<const Application> applications, const Lease& lease);

}  // namespace npud::elementwise
