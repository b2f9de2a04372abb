// The checks that a client library must make as well as the daemon. All throw Error.
#pragma once

#include "proto/core/error.h"
#include "proto/core/types.h"

namespace npud {

inline void CheckDevice(size_t id, size_t count) {
  if (id >= count) {
    throw Error(Code::kUnknownDevice, "there is no device ", id, "; the highest id is ", count - 1);
  }
}

inline Priority CheckPriority(int64_t number) {
  if (number != 0 && number != 1) {
    throw Error(Code::kInvalidArgument, "the priority ", number, " is neither 0 nor 1");
  }
  return static_cast<Priority>(number);
}

inline void CheckModelSize(int64_t bytes) {
  if (bytes == 0) throw Error(Code::kModelSize, "the model is empty");
  if (bytes < 0 || bytes > kMaxModelBytes) {
    throw Error(Code::kModelSize, "the model's size is ", bytes, "; it must be from 1 to ",
                kMaxModelBytes, " bytes");
  }
}

struct OperandCounts {
  size_t inputs;
  size_t outputs;
};

inline void CheckOperandCounts(OperandCounts given, OperandCounts wanted) {
  if (given.inputs != wanted.inputs) {
    throw Error(Code::kInputMismatch, "the number of inputs is ", given.inputs,
                ", but the model has ", wanted.inputs);
  }
  if (given.outputs != wanted.outputs) {
    throw Error(Code::kOutputMismatch, "the number of outputs is ", given.outputs, ", but must be ",
                wanted.outputs);
  }
}

}  // namespace npud
