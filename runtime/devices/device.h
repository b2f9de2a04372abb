// An accelerator. It takes opaque model bytes; no engine's type appears above this interface.
#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "proto/base/guards.h"
#include "proto/base/job_types.h"
#include "proto/base/time.h"
#include "proto/tensor/tensor.h"

namespace npud {

struct Image;
struct Product;

// Borrowed, aligned for its type, and exactly as large as its shape says.
struct TensorView {
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::span<std::byte> bytes;
  const Image* frame =
      nullptr;  // what the bytes are instead, for a device that takes frames itself
};

struct Tensor {
  std::string name;
  DataType type = DataType::kUndefined;
  Shape shape;
  std::string bytes;
};

struct OperatorTime {
  std::string name;
  std::string type;
  Duration start{};  // after the first operator's
  Duration duration{};
};

// The part of a device that a job holds while it runs.
struct Lease {
  size_t device = 0;
  Priority priority = Priority::kNormal;
  uint32_t cores = 1;
  std::stop_token abandon;  // asks the job to end early
};

// A model that is ready to run on one device. Thread-safe. Its calls block, and throw Error.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual const ModelInfo& info() const = 0;

  // Runs it once. `outputs` overlap nothing; there may be none, and any may be left without a type.
  // If all have one, it writes to them and returns nothing. Otherwise it returns the shapes of all
  // outputs, with the bytes of those that it had no place for. It fills `profile`, if there is one.
  virtual std::vector<Tensor> Run(std::span<const TensorView> inputs,
                                  std::span<const TensorView> outputs, const Lease& lease,
                                  std::vector<OperatorTime>* profile) = 0;

  // The types of the operators that run on the host, because the device has no way to.
  virtual std::vector<std::string> Fallbacks() const { return {}; }

  virtual const std::vector<OperatorInfo>& Operators() = 0;
  // What the named tensors of those operators hold in a run on `inputs`.
  virtual std::vector<Tensor> Dump(std::span<const TensorView> inputs,
                                   const std::vector<std::string>& tensors, const Lease& lease) = 0;
};

struct DeviceInfo {
  std::string name;
  std::string engine;
  uint32_t cores = 1;        // how many jobs can run side by side at one priority
  uint32_t current_mhz = 0;  // zero if unknown
  uint32_t max_mhz = 0;
  // Its "cores" are only places for jobs in flight: each job takes one, and its thread just waits.
  bool offloads = false;
  uint64_t memory_budget = 0;  // of its own memory; zero if npud keeps none
  uint64_t memory_used = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;

  // Blocks, for seconds perhaps, unless `abandon` fires. `sha256` was the hash of `model` a moment
  // ago, but a client may be changing the bytes: check a copy before trusting it. Thread-safe.
  // Throws Error: kUnknownModel if `model` is empty and the device has kept nothing for the hash.
  // The result must not outlive the device.
  virtual std::unique_ptr<Executable> Load(std::span<const std::byte> model,
                                           const std::string& sha256,
                                           const std::stop_token& abandon) = 0;

  // Says whether it has done the product; if not, the host must. Thread-safe.
  virtual bool Multiply(const Product& /*product*/, const Lease& /*lease*/) { return false; }

  // Readies a pool block for quick copies, for as long as the result lives. Thread-safe.
  using PinnedMemory = Cleanup;
  virtual PinnedMemory Pin(std::span<std::byte> /*block*/) { return {}; }

  // Called now and then, to give back what has lain idle. Thread-safe.
  virtual void TrimIdle() {}
};

// All of a daemon's, by id.
using Devices = std::span<const std::unique_ptr<Device>>;

}  // namespace npud
