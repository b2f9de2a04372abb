// Exact 8-bit products on a GPU, through cuBLASLt.
#pragma once

#include "runtime/cuda/memory.h"
#include "runtime/kernels/matmul.h"

namespace npud::cuda {

// One product at a time, on a stream of its own. Thread-safe.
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
