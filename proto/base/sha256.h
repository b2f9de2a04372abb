#pragma once

#include <span>
#include <string>

namespace npud {

// Returns the SHA-256 hash of `bytes` in lower-case hexadecimal.
std::string Sha256(std::span<const std::byte> bytes);

}  // namespace npud
