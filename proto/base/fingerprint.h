// A hash at the speed of memory. It tells apart files that differ by chance, but not by design.
#pragma once

#include <span>
#include <string>

namespace npud {

// XXH3's 128 bits, and the size, as text.
std::string Fingerprint(std::span<const std::byte> bytes);

}  // namespace npud
