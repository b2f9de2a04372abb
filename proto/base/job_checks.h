// Both the client libraries and the daemon make these checks of a job. A failed check throws Error.
#pragma once

#include "proto/base/error.h"
#include "proto/base/job_types.h"
#include "proto/base/limits.h"

namespace npud {

inline void CheckDevice(size_t id, size_t count) {
  if (id >= count) {
    throw Error(Code::kUnknownDevice, "there is no device {}; the highest id is {}", id, count - 1);
  }
}

inline Priority ToPriority(int64_t number) {
  if (number != 0 && number != 1) {
    throw Error(Code::kInvalidArgument, "the priority {} is neither 0 nor 1", number);
  }
  return static_cast<Priority>(number);
}

inline void CheckMatrixLimits(int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kMaxK = INT32_MAX / (128 * 128);
  if (std::min({m, n, k}) < 1 || k > kMaxK) {
    throw Error(
        Code::kInvalidArgument,
        "the largest M, N and K must be at least 1, and K at most {}, past which sums overflow",
        kMaxK);
  }
}

inline void CheckOpenJobs(size_t open, size_t maximum = kMaxOpenJobs) {
  if (open >= maximum) {
    throw Error(Code::kLimit,
                "a client may have at most {} uncollected jobs (max-jobs); query the earlier ones",
                maximum);
  }
}

struct OperandCounts {
  size_t inputs;
  size_t outputs;
};

inline void CheckOperandCounts(OperandCounts given, OperandCounts wanted) {
  if (given.inputs != wanted.inputs) {
    throw Error(Code::kInputMismatch, "the number of inputs is {}, but must be {}", given.inputs,
                wanted.inputs);
  }
  if (given.outputs != wanted.outputs) {
    throw Error(Code::kOutputMismatch, "the number of outputs is {}, but must be {}", given.outputs,
                wanted.outputs);
  }
}

}  // namespace npud
