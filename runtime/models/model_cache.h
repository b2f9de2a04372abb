// Caches the models that an engine has prepared.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "proto/base/files.h"
#include "proto/base/guards.h"

namespace npud {

// Keeps prepared models in a folder that several daemons may share. This class is thread-safe.
class ModelCache {
 public:
  // Holds one model's folder of files, which is not evicted while this object lives.
  struct Entry {
    std::filesystem::path folder;
    Cleanup remove;  // This removes an entry that was made in memory.
    Descriptor lock;
  };

  // Creates `folder`. Past `limit` bytes, the least recently used entries are evicted.
  ModelCache(std::filesystem::path folder, uint64_t limit);

  // Get() returns the entry for `key`. If there is none, or it is damaged, `fill` is given an empty
  // folder to make one in, and what it throws passes through. If the disk is full, the entry is
  // made in memory, and lasts only while it is used.
  using Fill = std::function<void(const std::filesystem::path&)>;
  Entry Get(const std::string& key, const Fill& fill) const;

  // Returns an empty folder that goes with the result or, if the daemon is killed, at its next
  // start.
  Entry NewScratchFolder() const;
  // Returns the folders in which entries may lie, and creates them if need be.
  std::vector<std::filesystem::path> Roots() const;

 private:
  // Does what Get() does, but returns nothing if `folder_` has no room.
  std::optional<Entry> GetHere(const std::string& key, const Fill& fill) const;
  void Trim() const;

  const std::filesystem::path folder_;
  const uint64_t limit_;
};

}  // namespace npud
