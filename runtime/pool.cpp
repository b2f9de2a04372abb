#include "runtime/pool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>

#include "proto/core/error.h"

namespace npud {
namespace {

uint64_t RoundUp(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

}  // namespace

Block::~Block() {
  // A client that kept its mapping must not keep the memory with it.
  if (file_) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(RoundUp(bytes().size(), PageSize())));
  }
}

std::span<std::byte> Block::Slice(uint64_t offset, uint64_t size) const {
  if (!Holds(offset, size)) {
    throw Error(Code::kInvalidArgument, size, " bytes at offset ", offset,
                " reach past the end of a block of ", bytes().size());
  }
  return bytes().subspan(offset, size);
}

std::shared_ptr<Block> Pool::Allocate(const Request& request,
                                      std::shared_ptr<const Identity> owner) {
  if (request.size == 0) throw Error(Code::kInvalidArgument, "a block cannot have 0 bytes");
  if (std::popcount(request.alignment) > 1 || request.alignment > kMaxAlignment) {
    throw Error(Code::kInvalidArgument, "the alignment ", request.alignment,
                " is not a power of two up to ", kMaxAlignment);
  }
  if (request.size > size_) {
    throw Error(Code::kOutOfMemory, "a block of ", request.size,
                " bytes is larger than the pool of ", size_, "; raise pool-size");
  }

  auto block = std::make_shared<Block>();
  const uint64_t charge = RoundUp(request.size, PageSize());
  const uint64_t address = Reserve(request, charge, *owner);
  block->lease_ = {this, [this, address, owner](void*) { Return(address, *owner); }};
  block->address_ = address;
  block->owner_ = std::move(owner);
  Descriptor file = CreateMemoryFile("npud-block", charge);
  Seal(file);
  if (TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, static_cast<off_t>(charge))) != 0) {
    throw SystemError("back a block with memory");
  }
  block->mapping_ = Mapping(file.get(), request.size, PROT_READ | PROT_WRITE, MAP_POPULATE);
  block->file_ = std::move(file);

  const Lock lock(mutex_);
  ranges_.at(address).block = block;
  return block;
}

std::shared_ptr<Block> Pool::Find(uint64_t address, uint64_t size, const Identity& reader) const {
  std::shared_ptr<Block> block;
  {
    const Lock lock(mutex_);
    const auto after = ranges_.upper_bound(address);
    if (after != ranges_.begin()) block = std::prev(after)->second.block.lock();
  }
  if (block) {
    const Identity& owner = *block->owner_;
    const bool shared =
        owner.uid == reader.uid && (!owner.isolated || owner.listener == reader.listener);
    if (shared && size > 0 && block->Holds(address - block->address(), size)) return block;
  }
  throw Error(Code::kUnknownHandle, "no block of this user holds the ", size,
              " bytes at physical address ", address);
}

Pool::Usage Pool::usage() const {
  const Lock lock(mutex_);
  return {size_, used_, ranges_.size()};
}

uint64_t Pool::Reserve(const Request& request, uint64_t charge, const Identity& owner) {
  const Lock lock(mutex_);
  for (const auto& quota : owner.quotas) {
    const uint64_t held = charged_[quota.get()];
    if (charge > quota->bytes - held) {
      throw Error(Code::kOutOfMemory, "a block of ", request.size, " bytes would exceed the ",
                  "memory-quota of ", quota->holder, ": ", held, " of ", quota->bytes,
                  " bytes are in use");
    }
  }
  if (charge > size_ - used_) {
    throw Error(Code::kOutOfMemory, "the pool has no room for ", request.size, " bytes: ", used_,
                " of ", size_, " are in use; free blocks or raise pool-size");
  }

  const uint64_t alignment = std::max<uint64_t>(request.alignment, PageSize());
  const uint64_t from = request.from != 0 ? request.from : cursor_;
  uint64_t address = FindGap(std::clamp(from, kBase, kLowLimit), kLowLimit, charge, alignment);
  if (address == 0 && request.from == 0) address = FindGap(kBase, kLowLimit, charge, alignment);
  if (address != 0) cursor_ = address + charge;
  if (address == 0 && !request.low) {
    constexpr uint64_t kHighLimit = uint64_t{1} << 46U;
    address = FindGap(std::clamp(from, kLowLimit, kHighLimit), kHighLimit, charge, alignment);
  }
  if (address == 0) {
    throw Error(Code::kOutOfMemory, "no range of ", request.size, " bytes is free below 4 GiB; ",
                "free blocks or ask for a 64-bit address");
  }

  ranges_.emplace(address, Range{address + charge, {}});
  used_ += charge;
  for (const auto& quota : owner.quotas) charged_[quota.get()] += charge;
  return address;
}

void Pool::Return(uint64_t address, const Identity& owner) {
  const Lock lock(mutex_);
  const uint64_t charge = ranges_.extract(address).mapped().end - address;
  used_ -= charge;
  for (const auto& quota : owner.quotas) charged_[quota.get()] -= charge;
}

// The first free, aligned range in [from, limit); zero if there is none.
uint64_t Pool::FindGap(uint64_t from, uint64_t limit, uint64_t size, uint64_t alignment) const {
  auto next = ranges_.upper_bound(from);
  if (next != ranges_.begin()) from = std::max(from, std::prev(next)->second.end);
  for (from = RoundUp(from, alignment); from + size <= limit; ++next) {
    if (next == ranges_.end() || from + size <= next->first) return from;
    from = std::max(from, RoundUp(next->second.end, alignment));
  }
  return 0;
}

}  // namespace npud
