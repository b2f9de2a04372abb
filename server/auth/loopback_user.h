// Finds the user at the other end of a TCP connection within this machine.
#pragma once

#include <cstdint>
#include <optional>

namespace npud {

// Returns the peer's uid, or nothing if the peer is remote or closed, or the kernel will not say.
std::optional<uint32_t> LoopbackUser(int socket);

}  // namespace npud
