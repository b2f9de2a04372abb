// Keeps track of the loaded models.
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
  std::vector<std::unique_ptr<Executable>> executables;  // There is one for each device.
  mutable ModelSource source;

  const ModelInfo& info() const { return executables.front()->info(); }
};

// Loads equal bytes only once. A model stays loaded while anyone holds it. The store is
// thread-safe, and must outlive its models.
class ModelStore {
 public:
  explicit ModelStore(Devices devices, const Limits& limits = {})
      : devices_(devices), limits_(limits) {}

  // Blocks until the model is loaded or `stop_token` fires, but holds up no load of another model.
  // `bytes` may lie in a client's memory, and are not used afterwards.
  std::shared_ptr<const Model> Load(std::span<const std::byte> bytes,
                                    const std::stop_token& stop_token);

  // Returns the model with this hash if it is loaded or the devices still have it prepared, or
  // throws kUnknownModel. The caller must ensure that a hash reaches no other identity's model.
  std::shared_ptr<const Model> LoadByHash(const std::string& sha256, uint64_t size,
                                          const std::stop_token& stop_token);

  struct Entry {
    std::string sha256;
    std::string name;
    uint64_t size = 0;
    std::vector<std::vector<std::string>> fallbacks;  // These are indexed by device.
  };
  std::vector<Entry> List() const;

 private:
  struct Loaded {
    Entry entry;
    std::weak_ptr<const Model> model;
  };

  std::shared_ptr<const Model> Obtain(const std::string& sha256, uint64_t size,
                                      std::span<const std::byte> bytes,
                                      const std::stop_token& stop_token);

  const Devices devices_;
  const Limits limits_;

  mutable Mutex mutex_;
  std::map<std::string, Loaded> models_ NPUD_GUARDED_BY(mutex_);
  std::set<std::string> loading_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any load_ended_;
};

}  // namespace npud
