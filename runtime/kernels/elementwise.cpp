#include "runtime/kernels/elementwise.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "proto/base/bytes.h"
#include "runtime/kernels/parallel.h"

namespace npud::elementwise {
namespace {

constexpr int64_t kTile = 4096;          // A tile has at most this many elements.
constexpr int64_t kTransposedSide = 64;  // A tile has this width if an input is transposed.
constexpr size_t kWidest = 16;           // The widest element has this many bytes.

// Gives the size of a tile. The output's elements are closest together along a row.
struct Tile {
  int64_t rows;
  int64_t columns;

  size_t count() const { return static_cast<size_t>(rows * columns); }
};

// Locates one view's part of a tile. The steps are in bytes.
struct Patch {
  std::byte* first;
  int64_t row_step;
  int64_t column_step;
};

using Mover = void (*)(const Patch& patch, Tile tile, std::byte* dense);

template <size_t kWidth, bool kGather>
void Move(const Patch& patch, Tile tile, std::byte* dense) {
  const auto [first, row_step, column_step] = patch;
  const auto move = [=, first = first, row_step = row_step, column_step = column_step](
                        int64_t row, int64_t column, size_t bytes) {
    std::byte* strided = first + row * row_step + column * column_step;
    std::byte* packed = dense + (row * tile.columns + column) * kWidth;
    std::memcpy(kGather ? packed : strided, kGather ? strided : packed, bytes);
  };
  if (column_step == kWidth) {
    for (int64_t row = 0; row < tile.rows; ++row) move(row, 0, tile.columns * kWidth);
  } else if (tile.rows > 1 && row_step != 0 && std::abs(row_step) < std::abs(column_step)) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      // Each column is a separate run of addresses, too many for the hardware prefetcher.
      for (int64_t at = 0; at < tile.rows * row_step; at += 64)
        __builtin_prefetch(first + (column + 4) * column_step + at);
#pragma GCC unroll 8
      for (int64_t row = 0; row < tile.rows; ++row) move(row, column, kWidth);
    }
  } else {
    for (int64_t row = 0; row < tile.rows; ++row) {
#pragma GCC unroll 8
      for (int64_t column = 0; column < tile.columns; ++column) move(row, column, kWidth);
    }
  }
}

template <bool kGather>
Mover MoverFor(size_t width) {
  constexpr std::array<Mover, 5> kMovers = {Move<1, kGather>, Move<2, kGather>, Move<4, kGather>,
                                            Move<8, kGather>, Move<kWidest, kGather>};
  return kMovers.at(std::countr_zero(width));
}

// A 16-bit float has so few values that looking a result up is quicker than most arithmetic.
using Table = std::array<uint16_t, 1U << 16U>;

void LookUp(const void* keys, const void* table, void* results, size_t count, const Scalar&) {
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i)
    static_cast<uint16_t*>(results)[i] =
        (*static_cast<const Table*>(table))[static_cast<const uint16_t*>(keys)[i]];
}

// Returns the operator's table, which is filled on first use and lasts as long as the process.
const Table* TableFor(Operator op, DataType type) {
  // There is no lock, because a preempted job could hold it while a high-priority job waits.
  static std::array<std::array<std::atomic<const Table*>, 2>, kDomains.size()> tables{};
  std::atomic<const Table*>& place =
      tables.at(static_cast<size_t>(op))[type == DataType::kFloat16 ? 0 : 1];
  if (place != nullptr) return place;
  auto table = std::make_unique<Table>();
  std::iota(table->begin(), table->end(), 0);
  std::vector<float> values(table->size());
  ConversionFor(type, DataType::kFloat32)(table->data(), values.data(), values.size());
  KernelFor(op, DataType::kFloat32)(values.data(), nullptr, values.data(), values.size(), {});
  ConversionFor(DataType::kFloat32, type)(values.data(), table->data(), values.size());
  const Table* none = nullptr;
  return place.compare_exchange_strong(none, table.get()) ? table.release() : none;
}

// Returns the 16-bit float type that all the views hold, if there is one.
std::optional<DataType> NarrowTypeOf(const Operation& operation,
                                     std::span<const Application> applications) {
  if (applications.empty() || operation.arithmetic != DataType::kFloat32) return {};
  const DataType type = applications.front().views[0].type;
  if (type != DataType::kFloat16 && type != DataType::kBfloat16) return {};
  for (const Application& application : applications) {
    for (size_t v = 0; v < operation.view_count(); ++v) {
      if (application.views[v].type != type) return {};
    }
  }
  return type;
}

// Merges and orders an application's dimensions for speed, and cuts it into tiles.
class Plan {
 public:
  Plan(const Operation& operation, const Application& application)
      : view_count_(operation.view_count()) {
    Order(application);
    const bool transposed = TileTransposedInput();
    tile_.columns = std::min(shape_[0], transposed ? kTransposedSide : kTile);
    tile_.rows = std::min(shape_[1], kTile / tile_.columns);
    // A long row alone is dense in every view, and so needs no copy.
    if (tile_.columns >= kTile / 4 && tile_.columns % int64_t{kGroup} == 0) tile_.rows = 1;
    // Whole groups need no copy, so what is left over gets a tile of its own.
    if (const int64_t groups = tile_.columns / int64_t{kGroup}; shape_[1] == 1 && groups > 8)
      tile_.columns = groups * int64_t{kGroup};
    counts_ = shape_;
    counts_[0] = (shape_[0] - 1) / tile_.columns + 1;
    counts_[1] = (shape_[1] - 1) / tile_.rows + 1;
    for (size_t v = 0; v < view_count_; ++v) {
      const View& view = application.views[v];
      ports_[v].first = view.first;
      ports_[v].width = TraitsOf(view.type).bits / 8;
      if (view.type == operation.arithmetic) continue;
      ports_[v].convert = v == 0 ? ConversionFor(operation.arithmetic, view.type)
                                 : ConversionFor(view.type, operation.arithmetic);
    }
  }

  int64_t tiles() const {
    return std::accumulate(counts_.begin(), counts_.begin() + rank_, int64_t{1}, std::multiplies());
  }

  void Run(int64_t index, Kernel kernel, const Operation& operation, const Table* table) const {
    struct alignas(64) Buffer : std::array<std::byte, (kTile + kGroup) * kWidest> {};
    // Each view has a buffer in the arithmetic type. The fourth holds values in a view's own type.
    std::array<Buffer, 4> buffers;
    std::array<Patch, 3> patches{};
    const Tile tile = Locate(index, patches);
    const size_t width = TraitsOf(operation.arithmetic).bits / 8;
    const size_t padded = RoundUp(tile.count(), kGroup);

    std::array<std::byte*, 3> values{};
    // The step is shorter if the second input is a single value, so that few copies of it suffice.
    size_t step = padded;
    for (size_t v = 0; v < view_count_; ++v) {
      const bool in_place =
          ports_[v].convert == nullptr && padded == tile.count() && IsDense(v, patches[v], tile);
      values[v] = in_place ? patches[v].first : buffers[v].data();
      if (in_place || v == 0) continue;
      const size_t loaded = Load(v, patches[v], tile, values[v], buffers[3].data());
      if (v == 2 && loaded == 1) step = std::min<size_t>(padded, kTile / 8);
      // The padding repeats real values, since garbage can send a whole vector down a slow path.
      for (size_t filled = loaded; filled < step; filled *= 2) {
        std::memcpy(values[v] + filled * width, values[v], std::min(filled, step - filled) * width);
      }
    }
    for (size_t done = 0; done < padded; done += step) {
      kernel(values[1] + done * width,
             table != nullptr ? static_cast<const void*>(table) : values[2],
             values[0] + done * width, std::min(step, padded - done), operation.alpha);
    }
    if (values[0] != patches[0].first) Store(patches[0], tile, values[0], buffers[3].data());
  }

 private:
  struct Port {
    std::byte* first = nullptr;
    size_t width = 0;
    Conversion convert = nullptr;
    Dimensions strides{};
  };

  // Orders the dimensions from the output's innermost outward. Drops those of one element, and
  // merges neighbours that are contiguous in every view.
  void Order(const Application& application) {
    std::array<size_t, kMaxViewRank> order{};
    size_t count = 0;
    for (size_t d = 0; d < application.rank; ++d) {
      if (application.shape[d] > 1) order[count++] = d;
    }
    const auto stride = [&](size_t d) { return std::abs(application.views[0].strides[d]); };
    std::partial_sort(order.begin(), order.begin() + count, order.begin() + count,
                      [&](size_t a, size_t b) { return stride(a) < stride(b); });
    shape_.fill(1);
    for (const size_t d : std::span(order).first(count)) {
      bool follows = rank_ > 0;
      for (size_t v = 0; follows && v < view_count_; ++v) {
        follows =
            application.views[v].strides[d] == ports_[v].strides[rank_ - 1] * shape_[rank_ - 1];
      }
      for (size_t v = 0; !follows && v < view_count_; ++v)
        ports_[v].strides[rank_] = application.views[v].strides[d];
      shape_[follows ? rank_ - 1 : rank_++] *= application.shape[d];
    }
    rank_ = std::max<size_t>(rank_, 2);
  }

  // If an input's elements are closest along another dimension, makes that the tile's second.
  // Returns whether the tiles should then be narrow.
  bool TileTransposedInput() {
    for (size_t v = 1; v < view_count_; ++v) {
      size_t closest = 0;
      const Dimensions& strides = ports_[v].strides;
      for (size_t d = 1; d < rank_; ++d) {
        if (strides[d] != 0 && std::abs(strides[d]) < std::abs(strides[closest])) closest = d;
      }
      if (closest == 0) continue;
      std::swap(shape_[1], shape_[closest]);
      for (Port& port : ports_) std::swap(port.strides[1], port.strides[closest]);
      // If there are few rows, they may as well be long.
      return shape_[1] * kTransposedSide >= kTile / 4;
    }
    return false;
  }

  Tile Locate(int64_t index, std::array<Patch, 3>& patches) const {
    Dimensions at{};
    for (size_t d = 0; d < rank_ && index > 0; index /= counts_[d++]) at[d] = index % counts_[d];
    at[0] *= tile_.columns;
    at[1] *= tile_.rows;
    for (size_t v = 0; v < view_count_; ++v) {
      const Port& port = ports_[v];
      const auto width = static_cast<int64_t>(port.width);
      const int64_t offset =
          std::inner_product(at.begin(), at.begin() + rank_, port.strides.begin(), int64_t{0});
      patches[v] = {port.first + offset * width, port.strides[1] * width, port.strides[0] * width};
    }
    return {std::min(tile_.rows, shape_[1] - at[1]), std::min(tile_.columns, shape_[0] - at[0])};
  }

  bool IsDense(size_t v, const Patch& patch, Tile tile) const {
    const auto width = static_cast<int64_t>(ports_[v].width);
    return patch.column_step == width &&
           (tile.rows == 1 || patch.row_step == tile.columns * width) &&
           reinterpret_cast<uintptr_t>(patch.first) % std::min<size_t>(ports_[v].width, 8) == 0;
  }

  // Loads an input's patch into `values`, and returns the count: 1 if it repeats a single element.
  size_t Load(size_t v, const Patch& patch, Tile tile, std::byte* values, std::byte* spare) const {
    const Port& port = ports_[v];
    if (patch.column_step == 0 && (patch.row_step == 0 || tile.rows == 1)) tile = {1, 1};
    const bool in_place = port.convert != nullptr && IsDense(v, patch, tile);
    if (!in_place)
      MoverFor<true>(port.width)(patch, tile, port.convert != nullptr ? spare : values);
    if (port.convert != nullptr) port.convert(in_place ? patch.first : spare, values, tile.count());
    return tile.count();
  }

  void Store(const Patch& patch, Tile tile, std::byte* values, std::byte* spare) const {
    const Port& port = ports_[0];
    const bool in_place = port.convert != nullptr && IsDense(0, patch, tile);
    if (port.convert != nullptr) port.convert(values, in_place ? patch.first : spare, tile.count());
    if (!in_place)
      MoverFor<false>(port.width)(patch, tile, port.convert != nullptr ? spare : values);
  }

  size_t view_count_;
  size_t rank_ = 0;
  Dimensions shape_{};
  Dimensions counts_{};  // These count the tiles along each dimension.
  Tile tile_{};
  std::array<Port, 3> ports_;
};

}  // namespace

void Apply(Operation operation, std::span<const Application> applications, const Lease& lease) {
  Kernel kernel = KernelFor(operation.op, operation.arithmetic);
  const Table* table = nullptr;
  if (const std::optional<DataType> type = NarrowTypeOf(operation, applications)) {
    if (!IsQuick(operation.op)) table = TableFor(operation.op, *type);
    if (const Kernel narrow = table != nullptr ? LookUp : NarrowKernelFor(operation.op, *type)) {
      kernel = narrow;
      operation.arithmetic = *type;
    }
  }
  std::vector<Plan> plans;
  std::vector<int64_t> ends;  // These are the running totals of the plans' tiles.
  plans.reserve(applications.size());
  ends.reserve(applications.size());
  int64_t total = 0;
  for (const Application& application : applications)
    ends.push_back(total += plans.emplace_back(operation, application).tiles());

  constexpr int64_t kPartsPerCore = 8;
  const int64_t parts = std::min(total, kPartsPerCore * lease.cores);
  ParallelFor(lease, static_cast<uint32_t>(parts), [&](uint32_t part) {
    int64_t tile = total * part / parts;
    auto plan = static_cast<size_t>(std::ranges::upper_bound(ends, tile) - ends.begin());
    for (; tile < total * (part + 1) / parts; ++tile) {
      if (tile == ends[plan]) ++plan;
      plans[plan].Run(tile - (plan == 0 ? 0 : ends[plan - 1]), kernel, operation, table);
    }
  });
}

}  // namespace npud::elementwise
