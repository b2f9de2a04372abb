// Makes a MatMul handle with random operands of its largest size, in pool blocks.
#pragma once

#include <random>

#include "tests/support/program.h"

namespace npud::testing {

struct Matrices {
  Matrices(uint32_t m, uint32_t n, uint32_t k, uint32_t priority = 0)
      : a{m, k, E_TY_INT8, k, Allocate(size_t{m} * k)},
        b{n, k, E_TY_INT8, k, Allocate(size_t{n} * k)},
        c{m, n, E_TY_INT32, 4 * n, Allocate(size_t{4} * m * n)} {
    const T_TY_MatMulCfg config{m, n, k, priority};
    T_TY_MemSegmentInfo segments{};
    Must(TY_NPU_GetMatMulMemSize(&config, &segments));
    Must(TY_NPU_CreateMatMul(&config, &segments, &handle));
    std::mt19937 random(1);
    for (const T_TY_Mat& matrix : {a, b}) {
      for (uint8_t& element : View<uint8_t>(matrix.mem)) element = random();
    }
  }

  int32_t Multiply(TY_NPU_NN_HANDLE* job = nullptr, int32_t blocking = 1) {
    return TY_NPU_MatMul(handle, E_TY_NPU_ID_0, &a, &b, &c, job, blocking);
  }

  T_TY_Mat a, b, c;
  TY_NPU_MATMUL_HANDLE handle = nullptr;
};

}  // namespace npud::testing
