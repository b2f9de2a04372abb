// Hashes at the speed of memory. The hash is not cryptographic: an attacker can make collisions.
#pragma once

#include <span>
#include <string>

namespace npud {

// Returns the 128-bit XXH3 hash of `bytes`, and their size, as text.
std::string Fingerprint(std::span<const std::byte> bytes);

}  // namespace npud
