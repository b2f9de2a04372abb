// Multiplies 8-bit matrices exactly on a GPU, through cuBLASLt.
#pragma once

#include "runtime/kernels/matmul.h"
#include "runtime/worker/cuda/memory.h"

namespace npud::cuda {

// Computes products on a stream of its own. It is thread-safe: concurrent calls take turns.
class Multiplier {
 public:
  Multiplier(Gpu& gpu, Priority priority);

  void Multiply(const Product& product);

 private:
  Mutex mutex_;
  Arena arena_;
  CudaObject stream_;
  CudaObject library_;
};

}  // namespace npud::cuda
