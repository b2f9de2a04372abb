#include "proto/base/job_checks.h"
#include "runtime/kernels/matmul.h"
#include "runtime/tasks/task.h"

namespace npud {
namespace {

void CheckMatrix(const Operand& matrix, std::string_view name, DataType type) {
  if (matrix.type != DataType::kUndefined && matrix.type != type) {
    throw Error(Code::kUnsupportedType, "matrix {} is {}, but must be {}", name,
                TraitsOf(matrix.type).name, TraitsOf(type).name);
  }
  if (matrix.shape.size() != 2 || std::min(matrix.shape[0], matrix.shape[1]) < 1) {
    throw Error(Code::kInvalidArgument, "matrix {} needs rows and columns", name);
  }
}

class MatMul : public Work {
 public:
  MatMul(JobArguments& arguments, const MatrixSizes& maximum, Devices devices) : devices_(devices) {
    CheckOperandCounts({arguments.inputs.size(), arguments.outputs.size()},
                       {2, std::min<size_t>(arguments.outputs.size(), 1)});
    Operand& a = arguments.inputs[0];
    Operand& b = arguments.inputs[1];
    CheckMatrix(a, "a", DataType::kInt8);
    CheckMatrix(b, "b", DataType::kInt8);
    const auto [m, n, k] = sizes_ = {a.shape[0], b.shape[0], a.shape[1]};
    const Shape shape = {m, n};
    Operand result{.shape = shape};
    Operand& c = arguments.outputs.empty() ? result : arguments.outputs[0];
    CheckMatrix(c, "c", DataType::kInt32);
    if (b.shape[1] != k || !Fits(c.shape, shape)) {
      throw Error(Code::kInvalidArgument,
                  "the matrices are {}, {} and {}, but must be MxK, NxK and MxN",
                  ShapeText(a.shape), ShapeText(b.shape), ShapeText(c.shape));
    }
    if (m > maximum.m || n > maximum.n || k > maximum.k) {
      throw Error(Code::kInvalidArgument, "M, N and K are {}, past the configured maximum of {}",
                  ShapeText(Shape{m, n, k}), ShapeText(Shape{maximum.m, maximum.n, maximum.k}));
    }
    operands_.Add(a, {OperandUse::kInput, "a", DataType::kInt8, a.shape});
    operands_.Add(b, {OperandUse::kInput, "b", DataType::kInt8, b.shape});
    operands_.Add(c, {OperandUse::kOutput, "c", DataType::kInt32, shape});
    constexpr int64_t kProductsInANanosecond = 64;
    cost_ = std::chrono::nanoseconds(1000 + (m + 2) * (k + 64) / kProductsInANanosecond * n);
  }

  std::vector<Tensor> Run(const Lease& lease) override {
    operands_.Open();
    const auto [m, n, k] = sizes_;
    const std::array<std::array<int64_t, 2>, 3> shapes = {{{m, k}, {n, k}, {m, n}}};
    const std::array matrices = {operands_.View(0, DataType::kInt8, shapes[0]),
                                 operands_.View(1, DataType::kInt8, shapes[1]),
                                 operands_.View(2, DataType::kInt32, shapes[2])};
    if (!devices_[lease.device]->Multiply(matrices, lease))
      Multiply(ProductOf(matrices[0], matrices[1], matrices[2]), lease);
    operands_.Close();
    std::vector<Tensor> results;
    if (auto bytes = operands_.TakeResult(2))
      results.push_back({"c", DataType::kInt32, {sizes_.m, sizes_.n}, std::move(*bytes)});
    return results;
  }

  std::atomic<Duration>& cost() override { return cost_; }

 private:
  const Devices devices_;
  MatrixSizes sizes_;
  Operands operands_{3};
  std::atomic<Duration> cost_{};
};

class MatMulTask : public Task {
 public:
  MatMulTask(const MatrixSizes& maximum, Devices devices)
      : max_sizes_(maximum), devices_(devices) {}
  std::unique_ptr<Work> MakeWork(JobArguments& arguments) override {
    return std::make_unique<MatMul>(arguments, max_sizes_, devices_);
  }

 private:
  const MatrixSizes max_sizes_;
  const Devices devices_;
};

}  // namespace

std::shared_ptr<Task> NewMatMulTask(const MatrixSizes& maximum, Devices devices) {
  CheckMatrixLimits(maximum.m, maximum.n, maximum.k);
  return std::make_shared<MatMulTask>(maximum, devices);
}

}  // namespace npud
