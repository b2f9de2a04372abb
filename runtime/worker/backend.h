// Defines a device as its worker sees it: the engine or the driver that does the work.
#pragma once

#include <filesystem>

#include "runtime/devices/device.h"
#include "runtime/worker/worker.pb.h"

namespace npud::worker {

// Says where a model is. A backend takes either a prepared folder or the model's own bytes.
struct ModelFiles {
  std::filesystem::path folder;
  std::span<const std::byte> bytes;
  std::filesystem::path scratch_folder;  // This is empty unless the model is opened for a profile.
};

// All calls are thread-safe, and throw Error.
class Backend {
 public:
  virtual ~Backend() = default;

  // The daemon knows `cores` and `offloads` itself.
  virtual DeviceInfo info() const = 0;
  // Names all that a prepared model depends on. It is empty if the backend prepares nothing.
  virtual std::string CacheKey() const { return ""; }
  // Turns kSourceFile in `folder` into what Load() opens.
  virtual void Prepare(const std::filesystem::path& /*folder*/, bool /*portable*/) {}
  // The result must not outlive the backend.
  virtual std::unique_ptr<Executable> Load(const ModelFiles& files) = 0;

  virtual void Multiply(const Product& /*product*/, const Lease& /*lease*/) {}
  // Pin() readies memory for fast copies to the device, for as long as its result lives.
  using PinnedMemory = Cleanup;
  virtual PinnedMemory Pin(std::span<std::byte> /*memory*/) { return {}; }
  // Frees resources that have lain idle.
  virtual void TrimIdle() {}
};

// Throws if the device is not there.
std::unique_ptr<Backend> OpenBackend(const OpenDevice& request);

}  // namespace npud::worker
