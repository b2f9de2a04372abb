// Lists the pool's blocks in a file, so that the next daemon gives none of their addresses to
// another block before their clients are back.
#pragma once

#include <vector>

#include "proto/base/posix.h"

namespace npud {

// Keeps each entry in a fixed-size slot of the file. Failures to write are ignored, because the
// pool works without a journal. This class is not thread-safe.
class AllocationJournal {
 public:
  struct Entry {
    uint64_t address = 0;
    uint64_t end = 0;
    uint64_t inode = 0;  // This identifies the block's memory file.
  };

  // Makes a journal that records nothing.
  AllocationJournal() = default;
  explicit AllocationJournal(Descriptor file) : file_(std::move(file)) {}

  struct Contents {
    uint64_t cursor = 0;
    std::vector<Entry> entries;
  };
  // Returns what the file holds, unchecked. The caller must Add() again each entry that is to stay.
  Contents Read() const;

  // Writes an entry, and returns its slot for Erase().
  size_t Add(const Entry& entry);
  void Erase(size_t slot);
  // Drops what the file holds past the slots that Add() has used.
  void Truncate() const;
  void SetCursor(uint64_t cursor) const { Write(0, {cursor}); }

 private:
  void Write(size_t slot, const Entry& entry) const;

  Descriptor file_;
  size_t slots_ = 1;  // Slot 0 holds the cursor.
  std::vector<size_t> free_slots_;
};

}  // namespace npud
