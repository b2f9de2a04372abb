// A file that lists the pool's blocks, so that the next daemon gives none of their addresses to
// another block before their clients are back.
#pragma once

#include <vector>

#include "proto/base/posix.h"

namespace npud {

// Failures to write are ignored: the pool works without it. Not thread-safe.
class AllocationJournal {
 public:
  struct Entry {
    uint64_t address = 0;
    uint64_t end = 0;
    uint64_t inode = 0;  // of its memory file
  };

  // Keeps nothing.
  AllocationJournal() = default;
  explicit AllocationJournal(Descriptor file) : file_(std::move(file)) {}

  // What the file holds, unchecked. Add again what is to stay.
  struct Contents {
    uint64_t cursor = 0;
    std::vector<Entry> entries;
  };
  Contents Read() const;

  // Returns the line to erase it by.
  size_t Add(const Entry& entry);
  void Erase(size_t slot);
  // Drops what the file holds past the lines that have been added.
  void Truncate() const;
  void SetCursor(uint64_t cursor) const { Write(0, {cursor}); }

 private:
  void Write(size_t slot, const Entry& entry) const;

  Descriptor file_;
  size_t slots_ = 1;  // the first holds the cursor
  std::vector<size_t> blank_;
};

}  // namespace npud
