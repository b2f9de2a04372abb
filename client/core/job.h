// What the vendor APIs say of a job, and what they get back.
#pragma once

#include "client/core/memory/block_table.h"
#include "proto/tensor/image.h"

namespace npud::client {

// One input or output of a job.
struct Argument {
  Buffer buffer;
  bool partly_written = false;  // an output whose other bytes must stay as they are
  // What the task's kind needs stated.
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::optional<Image> image;
  // If not zero, it lies in this device buffer, and `buffer` gives only its size.
  uint64_t device_block = 0;
  uint64_t device_offset = 0;
};

struct JobOptions {
  uint32_t device = 0;
  std::optional<Priority> priority;
  bool asynchronous = false;
  uint64_t deadline_us = 0;
  bool profile = false;
  std::span<const uint32_t> dump;  // as in ForwardRequest, like the next three
  StreamPlace place;
  StreamPlace after;
  const v1::Elementwise* elementwise = nullptr;
  const Connection* bound = nullptr;  // whose device buffers it uses, if any
};

inline Error DeviceMemoryLost() {
  return Error(
      Code::kUnavailable,
      "the job's device memory went with the daemon that held it; allocate and fill it again");
}

struct Submission {
  std::span<Argument> arguments;  // the inputs, then the outputs
  size_t input_count = 0;
  JobOptions options;
};

// A submitted job. Only Wait() and ended() may be called beside another call.
class JobFuture {
 public:
  virtual ~JobFuture() = default;

  // These two may throw if the daemon has gone.
  virtual bool ended() = 0;
  virtual void Wait() = 0;
  // Waits, then completes the outputs or throws the job's error. Call it only once.
  virtual Timing Collect() = 0;
};

}  // namespace npud::client
