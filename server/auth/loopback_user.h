// Who is at the other end of a TCP connection within this machine.
#pragma once

#include <cstdint>
#include <optional>

namespace npud {

// Nothing if that end is elsewhere or closed, or if the kernel will not say.
std::optional<uint32_t> LoopbackUser(int socket);

}  // namespace npud
