// Keeps a model's original bytes in one file for all the local clients that hold it. They keep its
// descriptor, and so can give the model to the next daemon without each holding a copy.
#pragma once

#include <filesystem>

#include "proto/base/mutex.h"
#include "proto/base/posix.h"

namespace npud {

// Owns the file of one model. This class is thread-safe.
class ModelSource {
 public:
  struct Kept {
    int file = -1;
    std::string fingerprint;  // This is computed before any client has the file.
  };

  // Lends a read-only descriptor of an unnamed file in `folder`. The first call writes the file.
  // The descriptor is -1 if that fails or `bytes` do not match `sha256`.
  Kept Keep(const std::filesystem::path& folder, std::span<const std::byte> bytes,
            const std::string& sha256);

 private:
  Mutex mutex_;
  std::string fingerprint_ NPUD_GUARDED_BY(mutex_);
  Descriptor file_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
