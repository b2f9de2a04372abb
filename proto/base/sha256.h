#pragma once

#include <span>
#include <string>

namespace npud {

// In lower-case hexadecimal.
std::string Sha256(std::span<const std::byte> bytes);

}  // namespace npud
