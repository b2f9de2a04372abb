// The loaded models. Equal bytes load once, and stay while anyone holds them.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <set>

#include "proto/base/mutex.h"
#include "runtime/devices/device.h"
#include "runtime/limits.h"
#include "runtime/models/model_source.h"

namespace npud {

struct Model {
  std::string sha256;
  uint64_t size = 0;
  std::vector<std::unique_ptr<Executable>> executables;  // one for each device
  mutable ModelSource source;

  const ModelInfo& info() const { return executables.front()->info(); }
};

// Thread-safe. Outlives its models.
class ModelStore {
 public:
  explicit ModelStore(Devices devices, const Limits& limits = {})
      : devices_(devices), limits_(limits) {}

  // Blocks, unless `abandon` fires, but holds up no load of another model. `bytes` may lie in a
  // client's memory, and is not used afterwards.
  std::shared_ptr<const Model> Load(std::span<const std::byte> bytes,
                                    const std::stop_token& abandon);

  // The model with this hash, if it is loaded or the devices still have it prepared. Throws
  // kUnknownModel if not. The caller sees to it that a hash reaches no other identity's model.
  std::shared_ptr<const Model> Recall(const std::string& sha256, uint64_t size,
                                      const std::stop_token& abandon);

  struct Entry {
    std::string sha256;
    std::string name;
    uint64_t size = 0;
    std::vector<std::vector<std::string>> fallbacks;  // by device
  };
  std::vector<Entry> List() const;

 private:
  struct Loaded {
    Entry entry;
    std::weak_ptr<const Model> model;
  };

  std::shared_ptr<const Model> Obtain(const std::string& sha256, uint64_t size,
                                      std::span<const std::byte> bytes,
                                      const std::stop_token& abandon);

  const Devices devices_;
  const Limits limits_;

  mutable Mutex mutex_;
  std::map<std::string, Loaded> models_ NPUD_GUARDED_BY(mutex_);
  std::set<std::string> loading_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any load_ended_;
};

}  // namespace npud
