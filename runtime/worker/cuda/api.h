// Declares the few functions of the CUDA runtime and cuBLASLt that npud calls itself. They come
// from the libraries that the engine's CUDA provider has loaded, so the build needs no CUDA.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "proto/base/job_types.h"

namespace npud::cuda {

using Opaque = void*;  // This stands for a stream, a graph, a graph node or a cuBLASLt object.

enum Direction : int { kToDevice = 1, kToHost = 2, kWithinDevice = 3 };

// Throws kOutOfMemory or kRunFailed unless `result`, which the function `name` returned, is
// success.
void Check(const char* name, int result);

template <typename... Arguments>
struct Function {
  const char* name;
  int (*address)(Arguments...) = nullptr;

  void operator()(Arguments... arguments) const { Check(name, address(arguments...)); }
};

// Lists each function's name and the types of its parameters.
#define NPUD_CUDA_FUNCTIONS(F)                                                                \
  F(cudaGetDeviceCount, int*)                                                                 \
  F(cudaSetDevice, int)                                                                       \
  F(cudaSetDeviceFlags, unsigned)                                                             \
  F(cudaDeviceGetAttribute, int*, int, int)                                                   \
  F(cudaDeviceGetStreamPriorityRange, int*, int*)                                             \
  F(cudaMemGetInfo, size_t*, size_t*)                                                         \
  F(cudaMalloc, void**, size_t)                                                               \
  F(cudaFree, void*)                                                                          \
  F(cudaHostRegister, void*, size_t, unsigned)                                                \
  F(cudaHostUnregister, void*)                                                                \
  F(cudaMemcpyAsync, void*, const void*, size_t, Direction, Opaque)                           \
  F(cudaMemcpy2DAsync, void*, size_t, const void*, size_t, size_t, size_t, Direction, Opaque) \
  F(cudaMemsetAsync, void*, int, size_t, Opaque)                                              \
  F(cudaStreamCreateWithPriority, Opaque*, unsigned, int)                                     \
  F(cudaStreamDestroy, Opaque)                                                                \
  F(cudaStreamSynchronize, Opaque)                                                            \
  F(cudaStreamBeginCapture, Opaque, int)                                                      \
  F(cudaStreamEndCapture, Opaque, Opaque*)                                                    \
  F(cudaGraphGetNodes, Opaque, Opaque*, size_t*)                                              \
  F(cudaGraphNodeGetType, Opaque, int*)                                                       \
  F(cudaGraphMemcpyNodeGetParams, Opaque, void*)                                              \
  F(cudaGraphInstantiateWithFlags, Opaque*, Opaque, uint64_t)                                 \
  F(cudaGraphLaunch, Opaque, Opaque)                                                          \
  F(cudaGraphDestroy, Opaque)                                                                 \
  F(cudaGraphExecDestroy, Opaque)                                                             \
  F(cublasLtCreate, Opaque*)                                                                  \
  F(cublasLtDestroy, Opaque)                                                                  \
  F(cublasLtMatmulDescCreate, Opaque*, int, int)                                              \
  F(cublasLtMatmulDescSetAttribute, Opaque, int, const void*, size_t)                         \
  F(cublasLtMatmulDescDestroy, Opaque)                                                        \
  F(cublasLtMatrixLayoutCreate, Opaque*, int, uint64_t, uint64_t, int64_t)                    \
  F(cublasLtMatrixLayoutDestroy, Opaque)                                                      \
  F(cublasLtMatmul, Opaque, Opaque, const void*, const void*, Opaque, const void*, Opaque,    \
    const void*, const void*, Opaque, void*, Opaque, const void*, void*, size_t, Opaque)

struct Api {
#define NPUD_DECLARE(name, ...) Function<__VA_ARGS__> name{#name};
  NPUD_CUDA_FUNCTIONS(NPUD_DECLARE)
#undef NPUD_DECLARE
};

// Resolves the functions of Cuda() through the library `provider`, which the engine must have
// loaded. Throws kUnknownDevice on failure.
void OpenApi(const std::filesystem::path& provider);
const Api& Cuda();

// Owns one of CUDA's opaque objects, such as a stream or a graph.
class CudaObject {
 public:
  CudaObject() = default;
  CudaObject(Opaque object, const Function<Opaque>& destroy) : object_(object, destroy.address) {}

  Opaque get() const { return object_.get(); }

 private:
  std::unique_ptr<void, int (*)(Opaque)> object_{nullptr, nullptr};
};

// Makes an object by calling `create(&object, arguments...)`, and returns its owner.
template <typename Create, typename... Arguments>
CudaObject Make(const Create& create, const Function<Opaque>& destroy, Arguments... arguments) {
  Opaque object = nullptr;
  create(&object, arguments...);
  return {object, destroy};
}

// Creates a stream on the calling thread's GPU. Kernels on a high-priority stream overtake others.
CudaObject NewStream(Priority priority);

// Returns a guard whose destructor waits for `stream`, so no copy outlives a failed job's memory.
inline std::unique_ptr<void, int (*)(Opaque)> DrainOnExit(Opaque stream) {
  return {stream, Cuda().cudaStreamSynchronize.address};
}

}  // namespace npud::cuda
