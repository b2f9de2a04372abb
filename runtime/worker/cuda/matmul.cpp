#include "runtime/worker/cuda/matmul.h"

#include "proto/base/bytes.h"

namespace npud::cuda {
namespace {

constexpr int kInt8 = 3;
constexpr int kInt32 = 10;
constexpr int kComputeInt32 = 72;
constexpr int kTransposeFirst = 3;
constexpr size_t kPadding = 16;  // The tensor cores need n and k to be multiples of this.

}  // namespace

Multiplier::Multiplier(Gpu& gpu, Priority priority) : arena_(gpu) {
  const Arena::Current current(arena_);
  stream_ = NewStream(priority);
  library_ = Make(Cuda().cublasLtCreate, Cuda().cublasLtDestroy);
}

// cuBLAS is column-major, so in its terms this computes c's transpose, as b's transpose times a.
void Multiplier::Multiply(const Product& product) {
  const Api& cuda = Cuda();
  const Lock lock(mutex_);
  const Arena::Current current(arena_);
  const auto drain = DrainOnExit(stream_.get());
  const size_t n = RoundUp(product.n, kPadding);
  const size_t k = RoundUp(product.k, kPadding);
  const auto allocate = [&](size_t size) {
    const auto free = [this](void* block) { arena_.Free(block); };
    return std::unique_ptr<void, decltype(free)>(arena_.Allocate(size), free);
  };
  const auto upload = [&](const int8_t* rows, size_t count, size_t padded_count) {
    auto block = allocate(padded_count * k);
    if (k == product.k) {
      cuda.cudaMemcpyAsync(block.get(), rows, count * k, kToDevice, stream_.get());
    } else {
      cuda.cudaMemsetAsync(block.get(), 0, padded_count * k, stream_.get());
      cuda.cudaMemcpy2DAsync(block.get(), k, rows, product.k, product.k, count, kToDevice,
                             stream_.get());
    }
    return block;
  };
  const auto layout = [&](int type, size_t rows, size_t columns) {
    return Make(cuda.cublasLtMatrixLayoutCreate, cuda.cublasLtMatrixLayoutDestroy, type, rows,
                columns, static_cast<int64_t>(rows));
  };
  const auto a = upload(product.a, product.m, product.m);
  const auto b = upload(product.b, product.n, n);
  const auto c = allocate(product.m * n * sizeof(int32_t));
  const CudaObject c_layout = layout(kInt32, n, product.m);
  const CudaObject description =
      Make(cuda.cublasLtMatmulDescCreate, cuda.cublasLtMatmulDescDestroy, kComputeInt32, kInt32);
  const int32_t one = 1;
  const int32_t zero = 0;
  cuda.cublasLtMatmulDescSetAttribute(description.get(), kTransposeFirst, &one, sizeof one);
  cuda.cublasLtMatmul(library_.get(), description.get(), &one, b.get(), layout(kInt8, k, n).get(),
                      a.get(), layout(kInt8, k, product.m).get(), &zero, c.get(), c_layout.get(),
                      c.get(), c_layout.get(), nullptr, nullptr, 0, stream_.get());
  cuda.cudaMemcpy2DAsync(product.c, product.c_pitch, c.get(), n * sizeof(int32_t),
                         product.n * sizeof(int32_t), product.m, kToHost, stream_.get());
  cuda.cudaStreamSynchronize(stream_.get());
}

}  // namespace npud::cuda
