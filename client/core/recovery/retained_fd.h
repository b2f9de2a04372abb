// A descriptor that is kept for the next daemon. There may be thousands, so beyond the first few
// they lie above the numbers that the program can use itself.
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
  CountGuard low_;  // counts it among the first few
};

}  // namespace npud::client
