// Models as an engine has prepared them, in a folder that several daemons may share.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "proto/base/files.h"
#include "proto/base/guards.h"

namespace npud {

// Thread-safe.
class ModelCache {
 public:
  // A folder of files. It is not removed while this object lives.
  struct Entry {
    std::filesystem::path folder;
    Cleanup remove;  // removes it, if it is not worth keeping
    Descriptor lock;
  };

  // Creates `folder`. Past `limit` bytes, the entries that have been unused longest go.
  ModelCache(std::filesystem::path folder, uint64_t limit);

  // The entry for `key`. If there is none, or it is damaged, `fill` is given an empty folder to
  // make one in; what it throws passes through. If the disk is full, the entry is made in memory,
  // and lasts only while it is used.
  using Fill = std::function<void(const std::filesystem::path&)>;
  Entry Get(const std::string& key, const Fill& fill) const;

 private:
  // Nothing for want of room.
  std::optional<Entry> GetHere(const std::string& key, const Fill& fill) const;
  void Trim() const;

  const std::filesystem::path folder_;
  const uint64_t limit_;
};

}  // namespace npud
