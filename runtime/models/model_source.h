// A model's own bytes, in one file for all the local clients that hold it. They keep its
// descriptor, and so can give the model to the next daemon without each holding a copy.
#pragma once

#include <filesystem>

#include "proto/base/mutex.h"
#include "proto/base/posix.h"

namespace npud {

// Thread-safe.
class ModelSource {
 public:
  struct Kept {
    int file = -1;
    std::string fingerprint;  // taken before any client had the file
  };

  // A descriptor for reading, of a file in `folder` that has no name. It is written the first time.
  // It is -1 if there is no room, or if `bytes` no longer have the hash.
  Kept Keep(const std::filesystem::path& folder, std::span<const std::byte> bytes,
            const std::string& sha256);

 private:
  Mutex mutex_;
  std::string fingerprint_ NPUD_GUARDED_BY(mutex_);
  Descriptor file_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
