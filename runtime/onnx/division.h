// On x86, dividing the lowest integer by -1 traps, which would end the daemon. The engine does not
// check for that, and older ones do not check for a zero divisor either. This steps over the
// instruction instead, and keeps count.
#pragma once

#include <cstdint>

namespace npud::onnx {

void CatchBadDivisions();

// They are caught on the calling thread while this lives; anywhere else they are our own fault.
class DivisionWatch {
 public:
  DivisionWatch();
  ~DivisionWatch();
  DivisionWatch(const DivisionWatch&) = delete;
  DivisionWatch& operator=(const DivisionWatch&) = delete;

  // Whether there has been one since this was made.
  bool on_this_thread() const;
  bool on_any_thread() const;

 private:
  const uint32_t own_before_;
  const uint32_t all_before_;
};

}  // namespace npud::onnx
