#include <algorithm>

#include "proto/base/job_checks.h"
#include "runtime/kernels/parallel.h"
#include "runtime/tasks/task.h"

namespace npud {
namespace {

class Copy : public Work {
 public:
  explicit Copy(JobArguments& arguments) : copies_(!arguments.outputs.empty()) {
    CheckOperandCounts({arguments.inputs.size(), arguments.outputs.size()},
                       {copies_ ? 1U : 0U, copies_ ? 1U : 0U});
    if (!copies_) return;
    const std::array size = {static_cast<int64_t>(arguments.outputs[0].size)};
    const bool fills = arguments.inputs[0].size == 1;
    operands_.Add(arguments.inputs[0], {OperandUse::kInput, "source", DataType::kUint8,
                                        std::span(size).first(fills ? 0 : 1)});
    operands_.Add(arguments.outputs[0],
                  {OperandUse::kOutput, "destination", DataType::kUint8, size});
    constexpr int64_t kBytesInANanosecond = 8;
    cost_ = std::chrono::nanoseconds(1000 + size[0] / kBytesInANanosecond);
  }

  std::vector<Tensor> Run(const Lease& lease) override {
    if (!copies_) return {};
    constexpr size_t kPart = 512U << 10U;
    operands_.Open();
    const std::span<std::byte> from = operands_[0];
    const std::span<std::byte> to = operands_[1];
    ParallelFor(lease, static_cast<uint32_t>(RoundUp(to.size(), kPart) / kPart),
                [&](uint32_t part) {
                  const size_t start = part * kPart;
                  const size_t size = std::min(kPart, to.size() - start);
                  if (from.size() == 1) {
                    std::fill_n(&to[start], size, from[0]);
                  } else {
                    std::copy_n(&from[start], size, &to[start]);
                  }
                });
    operands_.Close();
    std::vector<Tensor> results;
    if (auto bytes = operands_.TakeResult(1)) results.push_back({.bytes = std::move(*bytes)});
    return results;
  }

  std::atomic<Duration>& cost() override { return cost_; }

 private:
  const bool copies_;
  Operands operands_{2};
  std::atomic<Duration> cost_{std::chrono::microseconds(1)};
};

class CopyTask : public Task {
 public:
  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override {
    return std::make_unique<Copy>(arguments);
  }
};

}  // namespace

std::shared_ptr<Task> NewCopyTask() { return std::make_shared<CopyTask>(); }

}  // namespace npud
