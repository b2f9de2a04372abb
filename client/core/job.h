// Defines how the vendor APIs describe a job, and the future that they get back.
#pragma once

#include "client/core/memory/block_table.h"
#include "proto/tensor/image.h"

namespace npud::client {

// Describes one input or output of a job.
struct Argument {
  Buffer buffer;
  bool partly_written = false;  // If set, the bytes of an output that the job skips must be kept.
  // The type, shape and image are set only if the kind of task needs them.
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::optional<Image> image;
  // If `device_block` is set, the data lie in that device buffer and `buffer` gives only a size.
  uint64_t device_block = 0;
  uint64_t device_offset = 0;
};

struct JobOptions {
  uint32_t device = 0;
  std::optional<Priority> priority;
  bool asynchronous = false;
  uint64_t deadline_us = 0;
  bool profile = false;
  std::span<const uint32_t> dump;  // ForwardRequest explains this and the next three fields.
  StreamPlace place;
  StreamPlace after;
  const v1::Elementwise* elementwise = nullptr;
  const Connection* device_connection =
      nullptr;  // If set, the job uses device buffers of this connection.
};

inline Error DeviceMemoryLost() {
  return Error(
      Code::kUnavailable,
      "the job's device memory went with the daemon that held it; allocate and fill it again");
}

struct Submission {
  std::span<Argument> arguments;  // The inputs come first, then the outputs.
  size_t input_count = 0;
  JobOptions options;
};

// Represents a submitted job. Only Wait() and ended() may run concurrently with another call.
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
