// Adjusts the limits and the allocator of the process for serving.
#pragma once

namespace npud {

// Raises the limit on descriptors as far as it may go, since every block and client takes some.
void RaiseDescriptorLimit();

// Has the allocator keep freed memory. By default it returns each network request's tensors to the
// system, and the next request then spends more time on page faults than on copying.
void KeepFreedMemory();

}  // namespace npud
