// On x86, dividing the lowest integer by -1 traps, which would end the daemon. The engine does not
// check for that, and older ones do not check for a zero divisor either. This steps over the
// instruction instead, and keeps count.
#pragma once

#include <cstdint>

namespace npud::onnx {

void CatchBadDivisions();

// Catches trapping divisions on the calling thread while it lives. Elsewhere they are npud's bugs.
class DivisionWatch {
 public:
  DivisionWatch();
  ~DivisionWatch();
  DivisionWatch(const DivisionWatch&) = delete;
  DivisionWatch& operator=(const DivisionWatch&) = delete;

  // These return whether a division has trapped since this object was made.
  bool on_this_thread() const;
  bool on_any_thread() const;

 private:
  const uint32_t own_before_;
  const uint32_t all_before_;
};

}  // namespace npud::onnx
