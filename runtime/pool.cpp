#include "runtime/pool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/core/checks.h"

namespace npud {

Block::~Block() {
  pins_.clear();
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
  std::shared_ptr<Block> block = NewBlock(request.size, request.alignment, std::move(owner));
  const uint64_t charge = RoundUp(request.size, PageSize());
  const uint64_t address = Reserve(request, charge);
  block->lease_ = {this, [this, address](void*) {
                     const Lock lock(mutex_);
                     ranges_.erase(address);
                   }};
  block->address_ = address;
  Descriptor file = CreateMemoryFile("npud-block", charge);
  Seal(file);
  if (TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, static_cast<off_t>(charge))) != 0) {
    throw SystemError("back a block with memory");
  }
  block->mapping_ = Mapping(file.get(), request.size, PROT_READ | PROT_WRITE, MAP_POPULATE);
  block->bytes_ = block->mapping_.bytes();
  block->file_ = std::move(file);
  for (const auto& device : devices_) block->pins_.push_back(device->Pin(block->bytes_));

  const Lock lock(mutex_);
  ranges_.at(address).block = block;
  return block;
}

std::shared_ptr<Block> Pool::AllocatePrivate(uint64_t size, std::shared_ptr<const Identity> owner) {
  std::shared_ptr<Block> block = NewBlock(size, 0, std::move(owner));
  block->mapping_ = Mapping::Anonymous(size);
  block->bytes_ = block->mapping_.bytes();
  return block;
}

std::shared_ptr<Block> Pool::Adopt(std::string bytes, std::shared_ptr<const Identity> owner) {
  auto block = std::make_shared<Block>();
  block->charge_ = Charge(bytes.size(), std::move(owner));
  block->adopted_ = std::move(bytes);
  block->bytes_ = std::as_writable_bytes(std::span(block->adopted_));
  return block;
}

std::shared_ptr<void> Pool::Charge(uint64_t bytes, std::shared_ptr<const Identity> owner) {
  {
    const Lock lock(mutex_);
    for (const auto& quota : owner->quotas) {
      const uint64_t held = charged_[quota.get()];
      if (bytes > quota->bytes - held) {
        throw Error(Code::kOutOfMemory, bytes, " more bytes would exceed the memory-quota of ",
                    quota->holder, ": ", held, " of ", quota->bytes, " bytes are in use");
      }
    }
    if (bytes > size_ - used_) {
      throw Error(Code::kOutOfMemory, "the pool has no room for ", bytes, " bytes: ", used_, " of ",
                  size_, " are in use; free blocks or raise pool-size");
    }
    used_ += bytes;
    for (const auto& quota : owner->quotas) charged_[quota.get()] += bytes;
  }
  return {this, [this, bytes, owner = std::move(owner)](void*) {
            const Lock lock(mutex_);
            used_ -= bytes;
            for (const auto& quota : owner->quotas) charged_[quota.get()] -= bytes;
          }};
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

// A block without memory yet, charged for whole pages.
std::shared_ptr<Block> Pool::NewBlock(uint64_t size, uint64_t alignment,
                                      std::shared_ptr<const Identity> owner) {
  CheckBlock(size, alignment);
  if (size > std::min<uint64_t>(size_, SIZE_MAX)) {
    throw Error(Code::kOutOfMemory, "a block of ", size, " bytes is larger than the pool of ",
                size_, "; raise pool-size");
  }
  auto block = std::make_shared<Block>();
  block->charge_ = Charge(RoundUp(size, PageSize()), owner);
  block->owner_ = std::move(owner);
  return block;
}

uint64_t Pool::Reserve(const Request& request, uint64_t extent) {
  const Lock lock(mutex_);
  const uint64_t alignment = std::max<uint64_t>(request.alignment, PageSize());
  const uint64_t from = request.from != 0 ? request.from : cursor_;
  uint64_t address = FindGap(std::clamp(from, kPoolBase, kLowLimit), kLowLimit, extent, alignment);
  if (address == 0 && request.from == 0) address = FindGap(kPoolBase, kLowLimit, extent, alignment);
  if (address != 0) cursor_ = address + extent;
  if (address == 0 && !request.low) {
    constexpr uint64_t kHighLimit = uint64_t{1} << 46U;
    address = FindGap(std::clamp(from, kLowLimit, kHighLimit), kHighLimit, extent, alignment);
  }
  if (address == 0) {
    throw Error(Code::kOutOfMemory, "no range of ", request.size, " bytes is free below 4 GiB; ",
                "free blocks or ask for a 64-bit address");
  }

  ranges_.emplace(address, Range{address + extent, {}});
  return address;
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
