#include <numeric>

#include "proto/base/job_checks.h"
#include "runtime/kernels/elementwise.h"
#include "runtime/tasks/task.h"

namespace npud {
namespace {

using namespace elementwise;

// Reads the numbers of Elementwise.views (see npu.proto) in order, and throws if they run out.
class ViewReader {
 public:
  explicit ViewReader(std::span<const int64_t> numbers) : rest_(numbers) {}

  bool empty() const { return rest_.empty(); }
  int64_t Next() { return Next(1)[0]; }
  std::span<const int64_t> Next(size_t count) {
    if (count > rest_.size())
      throw Error(Code::kInvalidArgument, "the views' description ends early");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

 private:
  std::span<const int64_t> rest_;
};

class ElementwiseWork : public Work {
 public:
  explicit ElementwiseWork(const ElementwiseArguments& arguments)
      : operation_{arguments.op, arguments.arithmetic, arguments.alpha},
        operand_(arguments.operand) {
    if (KernelFor(arguments.op, arguments.arithmetic) == nullptr) {
      throw Error(Code::kUnsupportedType, "there is no operator {} on {}",
                  std::to_underlying(arguments.op), TraitsOf(arguments.arithmetic).name);
    }
    constexpr size_t kUsualNumbers = 10;  // A typical application takes this many numbers.
    applications_.reserve(std::min(arguments.views.size() / kUsualNumbers, kMaxListLength));
    ranges_.reserve(applications_.capacity());
    int64_t elements = 0;
    for (ViewReader numbers(arguments.views); !numbers.empty();) {
      if (applications_.size() == kMaxListLength)
        throw Error(Code::kLimit, "a job may have at most {} tensors", kMaxListLength);
      elements += Add(numbers, arguments);
    }
    cost_ = std::chrono::nanoseconds(1000 + elements / 2);
  }

  std::vector<Tensor> Run(const Lease& lease) override {
    if (Independent()) {
      Apply(operation_, applications_, lease);
      return {};
    }
    // Views overlap, so the applications run in order. An input that overlaps its own output is
    // copied first, so that it is read as it was before the application.
    for (size_t i = 0; i < applications_.size(); ++i) {
      std::array<std::vector<std::byte>, 3> copies;
      for (size_t v = 1; v < operation_.view_count(); ++v) {
        const std::span<const std::byte> range = ranges_[i][v];
        if (!Overlap(range, ranges_[i][0])) continue;
        copies[v].assign(range.begin(), range.end());
        std::byte*& first = applications_[i].views[v].first;
        first = copies[v].data() + (first - range.data());
      }
      Apply(operation_, {&applications_[i], 1}, lease);
    }
    return {};
  }

  std::atomic<Duration>& cost() override { return cost_; }

 private:
  // Reads and checks the next application, and returns its number of elements.
  int64_t Add(ViewReader& numbers, const ElementwiseArguments& arguments) {
    const auto rank = static_cast<uint64_t>(numbers.Next());
    if (rank > kMaxViewRank)
      throw Error(Code::kInvalidArgument, "a view may have at most {} dimensions", kMaxViewRank);
    const std::span<const int64_t> shape = numbers.Next(rank);
    const auto count = static_cast<int64_t>(ByteSize(DataType::kUint8, shape).value_or(0));
    if (count == 0)
      throw Error(Code::kInvalidArgument, "a view cannot have shape {}", ShapeText(shape));
    Application& application = applications_.emplace_back(Application{rank});
    std::ranges::copy(shape, application.shape.begin());
    auto& ranges = ranges_.emplace_back();
    for (size_t v = 0; v < operation_.view_count(); ++v) {
      const auto block = static_cast<uint64_t>(numbers.Next());
      View& view = application.views[v];
      if (block == 0 && v > 0) {
        view = OperandView();
        continue;
      }
      ranges[v] = ReadView(numbers, shape, Pin(Handle{block}, arguments), view);
      const View& out = application.views[0];
      if (v > 0 && view.first == out.first && view.type == out.type && view.strides == out.strides)
        ranges[v] = {};
    }
    // Without this check, an output of a few bytes could ask for unbounded work.
    if (count > std::ssize(ranges[0]))
      throw Error(Code::kInvalidArgument, "an output view overlaps itself");
    return count;
  }

  // Reads and checks the next view of `block` into `view`, and returns the memory that it spans.
  std::span<const std::byte> ReadView(ViewReader& numbers, std::span<const int64_t> shape,
                                      const Block& block, View& view) const {
    const int64_t offset = numbers.Next();
    view.type = static_cast<DataType>(numbers.Next());
    const std::span<const int64_t> strides = numbers.Next(shape.size());
    if (ConversionFor(view.type, operation_.arithmetic) == nullptr) {
      throw Error(Code::kUnsupportedType, "a view cannot be {}", TraitsOf(view.type).name);
    }
    const Extent extent = ExtentOf(offset, shape, strides, view.type).value_or(Extent{-1, 0});
    if (extent.begin < 0)
      throw Error(Code::kInvalidArgument, "a view reaches outside its allocation");
    const std::span<std::byte> range = block.Slice(extent.begin, extent.end - extent.begin);
    view.first = range.data() + (offset - extent.begin);
    for (size_t d = 0; d < shape.size(); ++d) view.strides[d] = shape[d] > 1 ? strides[d] : 0;
    return range;
  }

  View OperandView() {
    if (operation_.arithmetic == DataType::kInt32 || operation_.arithmetic == DataType::kInt64) {
      return {reinterpret_cast<std::byte*>(&operand_.integer), DataType::kInt64};
    }
    return {reinterpret_cast<std::byte*>(&operand_.real), DataType::kComplex128};
  }

  const Block& Pin(Handle handle, const ElementwiseArguments& arguments) {
    if (blocks_.empty() || handle != latest_) blocks_.push_back(arguments.find_block(handle));
    latest_ = handle;
    return *blocks_.back();
  }

  // Returns whether no output's range of memory overlaps the range of any other view.
  bool Independent() const {
    std::vector<std::pair<std::span<const std::byte>, bool>> all;
    for (const auto& ranges : ranges_) {
      for (size_t v = 0; v < ranges.size(); ++v) {
        if (!ranges[v].empty()) all.emplace_back(ranges[v], v == 0);
      }
    }
    std::ranges::sort(all, [](auto& a, auto& b) { return a.first.data() < b.first.data(); });
    const std::byte* touched = nullptr;
    const std::byte* written = nullptr;
    for (const auto& [range, writes] : all) {
      if (range.data() < (writes ? touched : written)) return false;
      touched = std::max(touched, range.data() + range.size());
      if (writes) written = range.data() + range.size();
    }
    return true;
  }

  const Operation operation_;
  Scalar operand_;
  std::vector<Application> applications_;
  // Holds the memory that each view of each application spans. The range is empty for the scalar
  // operand, and for an input that is the same view as the output.
  std::vector<std::array<std::span<const std::byte>, 3>> ranges_;
  std::vector<std::shared_ptr<Block>> blocks_;
  Handle latest_{};
  std::atomic<Duration> cost_{};
};

class ElementwiseTask : public Task {
 public:
  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override {
    CheckOperandCounts({arguments.inputs.size(), arguments.outputs.size()}, {0, 0});
    return std::make_unique<ElementwiseWork>(arguments.elementwise);
  }
};

}  // namespace

std::shared_ptr<Task> NewElementwiseTask() { return std::make_shared<ElementwiseTask>(); }

}  // namespace npud
