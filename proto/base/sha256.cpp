#include "proto/base/sha256.h"

#include <openssl/sha.h>

#include <array>
#include <boost/algorithm/hex.hpp>

namespace npud {

std::string Sha256(std::span<const std::byte> bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string text;
  boost::algorithm::hex_lower(digest, std::back_inserter(text));
  return text;
}

}  // namespace npud
