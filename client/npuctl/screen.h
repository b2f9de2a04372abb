// Where `npuctl top` draws: the whole terminal if it is on one, and else frame after frame.
#pragma once

#include <string>

#include "proto/base/time.h"

namespace npud::npuctl {

// There may be only one. It leaves the terminal as it found it.
class Screen {
 public:
  explicit Screen(bool wants_terminal);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  bool on_terminal() const { return on_terminal_; }
  // On a terminal, what does not fit is left out. Throws if it cannot write.
  void Show(const std::string& text) const;
  // False if the user has asked to leave.
  bool WaitUntil(Time end) const;

 private:
  const bool on_terminal_;
};

}  // namespace npud::npuctl
