// Draws `npuctl top` on the whole terminal if there is one, and otherwise prints frame after frame.
#pragma once

#include <string>

#include "proto/base/time.h"

namespace npud::npuctl {

// Only one Screen may exist at a time. It leaves the terminal as it found it.
class Screen {
 public:
  explicit Screen(bool wants_terminal);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  bool on_terminal() const { return on_terminal_; }
  // On a terminal, what does not fit is left out. Throws if it cannot write.
  void Show(const std::string& text) const;
  // Blocks until `end`. Returns false at once if the user asks to quit.
  bool WaitUntil(Time end) const;

 private:
  const bool on_terminal_;
};

}  // namespace npud::npuctl
