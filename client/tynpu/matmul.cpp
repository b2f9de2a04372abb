// Implements the matrix products of fhhcp/npu.h on the client core.

#include "client/tynpu/boundary.h"
#include "proto/base/job_checks.h"
#include "proto/tynpu/describe.h"

namespace {

using npud::Code;
using npud::Error;
using npud::client::Argument;
using npud::client::Core;
using namespace npud::tynpu;

struct MatMul : npud::client::ApiObject {
  static constexpr npud::client::HandleKind kKind{"MatMul"};

  std::shared_ptr<npud::client::Task> task;
  npud::Priority priority;
};

npud::Priority PriorityOf(const T_TY_MatMulCfg* config) {
  Required(config, "matMulCfg");
  npud::CheckMatrixLimits(config->maxM, config->maxN, config->maxK);
  return npud::ToPriority(config->priority);
}

Argument ToArgument(const T_TY_Mat* matrix, std::string_view name, std::array<int64_t, 2>& shape) {
  Argument argument{ToBuffer(Required(matrix, name)->mem)};
  argument.type = ToType(matrix->dataType);
  argument.shape = shape = {matrix->rows, matrix->cols};
  const uint64_t row_bytes = uint64_t{matrix->cols} * npud::TraitsOf(argument.type).bits / 8;
  // The stride is not checked for a wrong type, because the daemon's error on the type helps more.
  const bool typical =
      argument.type == npud::DataType::kInt8 || argument.type == npud::DataType::kInt32;
  if (typical && matrix->rowStride != 0 && matrix->rowStride != row_bytes) {
    throw Error(Code::kInvalidArgument,
                "the rowStride of {} is {}; rows must follow each other, at {} bytes", name,
                matrix->rowStride, row_bytes);
  }
  argument.buffer.size =
      std::min(argument.buffer.size, npud::ByteSize(argument.type, shape).value_or(SIZE_MAX));
  return argument;
}

}  // namespace

int32_t TY_NPU_GetMatMulMemSize(const T_TY_MatMulCfg* matMulCfg,
                                T_TY_MemSegmentInfo* matMulMemInfo) {
  return Guarded(__func__, [&] {
    AskForNoMemory(*Required(matMulMemInfo, "matMulMemInfo"));
    Core::Get().npu().CheckInitialised();
    PriorityOf(matMulCfg);
  });
}

int32_t TY_NPU_CreateMatMul(const T_TY_MatMulCfg* matMulCfg,
                            const T_TY_MemSegmentInfo* /*matMulMemInfo*/,
                            TY_NPU_MATMUL_HANDLE* handle) {
  return Guarded(__func__, [&] {
    Required(handle, "handle");
    const npud::Priority priority = PriorityOf(matMulCfg);
    npud::v1::CreateTaskRequest request;
    request.mutable_mat_mul()->set_max_m(matMulCfg->maxM);
    request.mutable_mat_mul()->set_max_n(matMulCfg->maxN);
    request.mutable_mat_mul()->set_max_k(matMulCfg->maxK);
    npud::client::ApiState& library = Core::Get().npu();
    auto task = npud::client::Task::Create(library.Connect(), request);
    *handle = ToPointer(
        library.Register(std::make_shared<MatMul>(MatMul{{}, std::move(task), priority})));
  });
}

int32_t TY_NPU_MatMul(TY_NPU_MATMUL_HANDLE handle, E_TY_NpuID npuId, const T_TY_Mat* srcA,
                      const T_TY_Mat* srcB, T_TY_Mat* dstC, TY_NPU_NN_HANDLE* nnHandle,
                      int32_t isBlock) {
  return Guarded(__func__, [&] {
    npud::client::ApiState& library = Core::Get().npu();
    const auto product = library.Find<MatMul>(ToHandle(handle));
    std::array<std::array<int64_t, 2>, 3> shapes{};
    std::array arguments = {ToArgument(srcA, "srcA", shapes[0]),
                            ToArgument(srcB, "srcB", shapes[1]),
                            ToArgument(dstC, "dstC", shapes[2])};
    const auto options = OptionsFor(npuId, static_cast<uint32_t>(product->priority), isBlock == 0);
    RunOrKeep(library, *product->task, arguments, 2, options, nnHandle);
  });
}

int32_t TY_NPU_ReleaseMatMul(TY_NPU_MATMUL_HANDLE handle) {
  return Guarded(__func__, [&] { Core::Get().npu().Release<MatMul>(ToHandle(handle)); });
}
