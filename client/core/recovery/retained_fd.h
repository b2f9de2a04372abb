// Keeps a descriptor to present to the next daemon. There may be thousands, so all but the first
// few are moved above the numbers that the program can use itself.
#pragma once

#include "proto/base/guards.h"
#include "proto/base/posix.h"

namespace npud::client {

class RetainedFd {
 public:
  RetainedFd() = default;
  // Keeps nothing if even the hard limit on descriptors leaves no room.
  explicit RetainedFd(Descriptor file);

  int get() const { return file_.get(); }
  explicit operator bool() const { return bool(file_); }

 private:
  Descriptor file_;
  CountGuard low_;  // This counts the descriptor among the first few, unless it was moved.
};

}  // namespace npud::client
