#include "proto/base/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/base/text.h"

namespace npud {

std::string Fingerprint(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return Format("{}-{}-{}", hash.high64, hash.low64, bytes.size());
}

}  // namespace npud
