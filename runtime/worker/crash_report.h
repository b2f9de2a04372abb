// Tells the daemon which job crashed a worker, so that it fails that one and repeats any other.
#pragma once

#include <vector>

#include "runtime/worker/mailbox.h"

namespace npud::worker {

// While this lives, a crash of the calling thread is reported in `mailbox`, and ends the process.
// With `whole_process`, so is a crash of any thread that has no reporter of its own.
class CrashReporter {
 public:
  CrashReporter(const Mailbox& mailbox, bool whole_process);
  ~CrashReporter();
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;

 private:
  const Mapping stack_;  // The handler runs here, since the crash may be an overflow of the stack.
};

}  // namespace npud::worker
