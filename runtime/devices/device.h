// Defines an accelerator's interface, which takes opaque model bytes and hides the engine's types.
#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "proto/base/error.h"
#include "proto/base/guards.h"
#include "proto/base/job_types.h"
#include "proto/base/time.h"
#include "proto/tensor/tensor.h"

namespace npud {

class Block;
struct Image;
struct Product;

// Borrows a tensor's bytes, which are aligned for its type and exactly as large as its shape says.
struct TensorView {
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::span<std::byte> bytes;
  // If this is not null, the bytes are this image instead, for a device that takes frames itself.
  const Image* frame = nullptr;
  const Block* block = nullptr;  // The bytes lie in this pool block, if it is not null.
};

// Describes the product of the matrix `a` and the transpose of `b`, which goes to `c`.
Product ProductOf(const TensorView& a, const TensorView& b, const TensorView& c);

struct Tensor {
  std::string name;
  DataType type = DataType::kUndefined;
  Shape shape;
  std::string bytes;
};

struct OperatorTime {
  std::string name;
  std::string type;
  Duration start{};  // This is measured from the start of the first operator.
  Duration duration{};
};

// Names the part of a device that a job holds while it runs.
struct Lease {
  size_t device = 0;
  Priority priority = Priority::kNormal;
  uint32_t cores = 1;
  std::stop_token stop_token;  // A stop request asks the job to end early.
  std::string_view domain;     // Jobs of different trust domains never share a CPU worker.
  // If this is not null, the time that a worker has run for the job is added to it.
  Duration* worker_time = nullptr;
};

// A job fails with this if it crashes a model that has crashed often of late. Its caller is then
// slowed down.
struct RepeatedCrash : Error {
  using Error::Error;
};

// Runs one loaded model on one device. It is thread-safe, and its calls block and throw Error.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual const ModelInfo& info() const = 0;

  // Runs the model once. `outputs` overlap nothing; there may be none, and any may lack a type. If
  // all have a type, it writes to them and returns nothing. Otherwise it returns the shapes of all
  // outputs, with the bytes of those that it had no place for. It fills `profile` if not null.
  virtual std::vector<Tensor> Run(std::span<const TensorView> inputs,
                                  std::span<const TensorView> outputs, const Lease& lease,
                                  std::vector<OperatorTime>* profile) = 0;

  // Only a worker calls these two. WarmUp() readies the model for jobs with such a lease, and
  // PackingJson() returns the model's packing, if it has one.
  virtual void WarmUp(const Lease& /*lease*/) {}
  virtual std::string PackingJson() const { return ""; }

  // Returns the types of the operators that run on the host, because the device cannot run them.
  virtual std::vector<std::string> Fallbacks() const { return {}; }

  virtual const std::vector<OperatorInfo>& Operators() = 0;
  // Runs the model on `inputs`, and returns the values of the named tensors of Operators().
  virtual std::vector<Tensor> Dump(std::span<const TensorView> inputs,
                                   const std::vector<std::string>& tensors, const Lease& lease) = 0;
};

struct DeviceInfo {
  std::string name;
  std::string engine;
  uint32_t cores = 1;        // This many jobs can run side by side at one priority.
  uint32_t current_mhz = 0;  // This is zero if it is unknown.
  uint32_t max_mhz = 0;
  // If true, `cores` counts jobs in flight: each job takes one, and its thread only waits.
  bool offloads = false;
  uint64_t memory_budget = 0;  // This limits the device's own memory. Zero means no budget.
  uint64_t memory_used = 0;
  std::vector<std::string> sandbox_layers;  // These confine its workers.
};

// Describes a worker process, for the status.
struct WorkerInfo {
  std::string role;
  std::string model;   // This is the model's hash, if the worker has only one.
  std::string domain;  // This is empty unless the worker serves only one trust domain.
  pid_t pid = 0;
};

// Loads models onto one accelerator. It is thread-safe.
class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;

  // Loads a model, which may block for seconds unless `stop_token` fires. `sha256` was the hash of
  // `model` a moment ago, but a client may be changing the bytes: check a copy before trusting it.
  // Throws Error, with kUnknownModel if `model` is empty and the device has kept nothing for the
  // hash. The result must not outlive the device.
  virtual std::unique_ptr<Executable> Load(std::span<const std::byte> model,
                                           const std::string& sha256,
                                           const std::stop_token& stop_token) = 0;

  // Computes ProductOf() the three matrices, or returns false to leave that to the host.
  virtual bool Multiply(std::span<const TensorView, 3> /*matrices*/, const Lease& /*lease*/) {
    return false;
  }

  virtual std::vector<WorkerInfo> Workers() const { return {}; }

  // Frees resources that have lain idle. The daemon calls it periodically.
  virtual void TrimIdle() {}
};

// Lists all the devices of a daemon, indexed by id.
using Devices = std::span<const std::unique_ptr<Device>>;

}  // namespace npud
