// Manages the space of "physical" addresses in which pool blocks lie.
//
// The daemon's pool hands these addresses out. A remote client shares no memory with the daemon, so
// it numbers its own blocks by the same rules.
#pragma once

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "proto/base/bytes.h"
#include "proto/base/error.h"
#include "proto/base/posix.h"

namespace npud {

// Addresses start clear of where programs load, so that a block can be mapped at its own address.
inline constexpr uint64_t kPoolBase = 0x5000'0000;
inline constexpr uint64_t kLowLimit = uint64_t{1} << 32U;
inline constexpr uint64_t kHighLimit = uint64_t{1} << 46U;
inline constexpr uint64_t kMaxBlockAlignment = uint64_t{1} << 28U;

struct BlockRequest {
  uint64_t size = 0;
  uint64_t alignment = 0;  // This is zero or a power of two. A block always starts on a page.
  bool low = false;        // The block must end below kLowLimit.
};

inline void CheckBlock(uint64_t size, uint64_t alignment) {
  if (size == 0) throw Error(Code::kInvalidArgument, "a block cannot have 0 bytes");
  if (std::popcount(alignment) > 1 || alignment > kMaxBlockAlignment) {
    throw Error(Code::kInvalidArgument, "the alignment {} is not a power of two up to {}",
                alignment, kMaxBlockAlignment);
  }
}

// Maps disjoint ranges of addresses to values, and finds room for new ranges. `T` has a member
// end(), which is the address after its range. This class is not thread-safe.
template <typename T>
class AddressSpace {
 public:
  // The ranges are keyed by their first address.
  std::map<uint64_t, T>& ranges() { return ranges_; }
  const std::map<uint64_t, T>& ranges() const { return ranges_; }

  // Returns the value whose range holds `address`, or null.
  const T* Find(uint64_t address) const {
    const auto after = ranges_.upper_bound(address);
    if (after == ranges_.begin()) return nullptr;
    const T& value = std::prev(after)->second;
    return address < value.end() ? &value : nullptr;
  }

  bool IsFree(uint64_t address, uint64_t size) const {
    return FindGap(address, address + size, size, 1).has_value();
  }

  // Returns a free address below kLowLimit, if there is one. Each search starts where the last one
  // ended, so that a stale address names no newer block for as long as possible.
  std::optional<uint64_t> ChooseLow(const BlockRequest& request) {
    std::optional<uint64_t> address = FindGap(cursor_, kLowLimit, request);
    if (!address) address = FindGap(kPoolBase, kLowLimit, request);
    if (address) cursor_ = RoundUp(*address + request.size, PageSize());
    return address;
  }

  // Returns a free address, which is low if possible. Throws kOutOfMemory if there is none.
  uint64_t Choose(const BlockRequest& request) {
    std::optional<uint64_t> address = ChooseLow(request);
    if (!address && !request.low) address = FindGap(kLowLimit, kHighLimit, request);
    if (address) return *address;
    throw Error(Code::kOutOfMemory,
                "no range of {} bytes is free below 4 GiB; free blocks or ask for a 64-bit address",
                request.size);
  }

  uint64_t cursor() const { return cursor_; }
  void set_cursor(uint64_t cursor) { cursor_ = std::clamp(cursor, kPoolBase, kLowLimit); }

 private:
  std::optional<uint64_t> FindGap(uint64_t from, uint64_t limit,
                                  const BlockRequest& request) const {
    return FindGap(from, limit, RoundUp(std::min(request.size, kHighLimit), PageSize()),
                   std::max<uint64_t>(request.alignment, PageSize()));
  }

  // Returns the first free, aligned range in [from, limit).
  std::optional<uint64_t> FindGap(uint64_t from, uint64_t limit, uint64_t size,
                                  uint64_t alignment) const {
    auto next = ranges_.upper_bound(from);
    if (next != ranges_.begin()) from = std::max(from, std::prev(next)->second.end());
    for (from = RoundUp(from, alignment); from + size <= limit; ++next) {
      if (next == ranges_.end() || from + size <= next->first) return from;
      from = std::max(from, RoundUp(next->second.end(), alignment));
    }
    return {};
  }

  std::map<uint64_t, T> ranges_;
  uint64_t cursor_ = kPoolBase;
};

}  // namespace npud
