#include "runtime/memory/pool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/base/checks.h"

namespace npud {
namespace {

constexpr uint64_t kHighLimit = uint64_t{1} << 46U;

uint64_t InodeOf(const Descriptor& file) {
  struct stat facts {};
  if (fstat(file.get(), &facts) != 0) throw SystemError("look at a block");
  return facts.st_ino;
}

bool IsRange(uint64_t address, uint64_t end) {
  return address >= kPoolBase && address < end && end <= kHighLimit &&
         (address | end) % PageSize() == 0;
}

// Any other kind of file could stall a job, or fault under it.
void CheckBlockFile(const Descriptor& file, uint64_t extent) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat facts {};
  struct statfs system {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || (seals & F_SEAL_GROW) == 0 ||
      fstatfs(file.get(), &system) != 0 || system.f_type != TMPFS_MAGIC ||
      fstat(file.get(), &facts) != 0 || static_cast<uint64_t>(facts.st_size) != extent) {
    throw Error(Code::kInvalidArgument,
                "the block did not arrive as a sealed memory file of its size");
  }
}

}  // namespace

Block::~Block() {
  pins_.clear();
  // A client that kept its mapping must not keep the memory with it.
  if (file_ && wipe_ != nullptr && *wipe_) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(RoundUp(bytes().size(), PageSize())));
  }
}

std::span<std::byte> Block::Slice(uint64_t offset, uint64_t size) const {
  if (!Holds(offset, size)) {
    throw Error(Code::kInvalidArgument, "{} bytes at offset {} reach past the end of a block of {}", size, offset, bytes().size());
  }
  return bytes().subspan(offset, size);
}

void Pool::Inherit(AllocationJournal journal) {
  const AllocationJournal::Contents contents = journal.Read();
  const Lock lock(mutex_);
  journal_ = std::move(journal);
  cursor_ = std::clamp(contents.cursor, kPoolBase, kLowLimit);
  for (const AllocationJournal::Entry& entry : contents.entries) {
    if (IsRange(entry.address, entry.end) && IsFree(entry.address, entry.end)) Enter(entry);
  }
  journal_.Truncate();
}

std::shared_ptr<Block> Pool::Allocate(const Request& request,
                                      std::shared_ptr<const Identity> owner) {
  std::shared_ptr<Block> block = NewBlock(request.size, request.alignment, std::move(owner));
  block->wipe_ = &wipes_;
  const uint64_t extent = RoundUp(request.size, PageSize());
  Descriptor file = CreateMemoryFile("npud-block", extent);
  Seal(file);
  const uint64_t inode = InodeOf(file);
  uint64_t address = 0;
  {
    const Lock lock(mutex_);
    address = Choose(request, extent);
    ++Enter({address, address + extent, inode}).leases;
    ++shared_blocks_;
  }
  Share(block, address, request.size, std::move(file));
  return block;
}

// Such a block is never wiped: a process that is not back yet may share it.
std::shared_ptr<Block> Pool::Restore(Descriptor file, uint64_t address, uint64_t size,
                                     std::shared_ptr<const Identity> owner) {
  const uint64_t end = address + RoundUp(std::min(size, kHighLimit), PageSize());
  if (!IsRange(address, end))
    throw Error(Code::kInvalidArgument, "no block had {} bytes at physical address {}", size, address);
  CheckBlockFile(file, end - address);
  const uint64_t inode = InodeOf(file);
  const auto its_range = [&]() NPUD_REQUIRES(mutex_) {
    const auto found = ranges_.find(address);
    return found != ranges_.end() && found->second.inode == inode && found->second.end == end
               ? &found->second
               : nullptr;
  };

  const Lock alone(restoring_);
  std::shared_ptr<Block> block;
  {
    const Lock lock(mutex_);
    if (const Range* range = its_range()) block = range->block.lock();
  }
  if (block) return block;
  block = NewBlock(size, 0, std::move(owner));
  {
    const Lock lock(mutex_);
    Range* range = its_range();
    if (range == nullptr && !IsFree(address, end))
      throw Error(Code::kUnknownHandle, "physical address {} is now another block's", address);
    ++(range != nullptr ? *range : Enter({address, end, inode})).leases;
    ++shared_blocks_;
  }
  Share(block, address, size, std::move(file));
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
      const auto found = charged_.find(quota.get());
      const uint64_t held = found != charged_.end() ? found->second : 0;
      const uint64_t maximum = quota->bytes;  // which a reload may have put below what is held
      if (bytes > maximum - std::min(maximum, held)) {
        throw Error(Code::kOutOfMemory, "{} more bytes would exceed the {} of {}: {} of {} bytes are in use", bytes, quota->setting, quota->holder, held, maximum);
      }
    }
    if (bytes > size_ - used_) {
      throw Error(Code::kOutOfMemory, "the pool has no room for {} bytes: {} of {} are in use; free blocks or raise pool-size", bytes, used_, size_);
    }
    used_ += bytes;
    for (const auto& quota : owner->quotas) charged_[quota.get()] += bytes;
  }
  return {this, [this, bytes, owner = std::move(owner)](void*) {
            const Lock lock(mutex_);
            used_ -= bytes;
            for (const auto& quota : owner->quotas) {
              if ((charged_[quota.get()] -= bytes) == 0) charged_.erase(quota.get());
            }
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
        owner.uid == reader.uid && (!owner.rights().isolated || owner.listener == reader.listener);
    if (shared && size > 0 && block->Holds(address - block->address(), size)) return block;
  }
  throw Error(Code::kUnknownHandle, "no block of this user holds the {} bytes at physical address {}", size, address);
}

Pool::Usage Pool::usage() const {
  const Lock lock(mutex_);
  return {size_, used_, shared_blocks_};
}

// A block without memory yet, charged for whole pages.
std::shared_ptr<Block> Pool::NewBlock(uint64_t size, uint64_t alignment,
                                      std::shared_ptr<const Identity> owner) {
  CheckBlock(size, alignment);
  if (size > std::min<uint64_t>(size_, SIZE_MAX)) {
    throw Error(Code::kOutOfMemory, "a block of {} bytes is larger than the pool of {}; raise pool-size", size, size_);
  }
  auto block = std::make_shared<Block>();
  block->count_ = {this, [this](void*) { --blocks_; }};
  if (++blocks_ > max_blocks_)
    throw Error(Code::kLimit, "the pool holds its max-blocks of {}; free some", max_blocks_);
  block->charge_ = Charge(RoundUp(size, PageSize()), owner);
  block->owner_ = std::move(owner);
  return block;
}

// Completes a block whose range has been leased.
void Pool::Share(const std::shared_ptr<Block>& block, uint64_t address, uint64_t size,
                 Descriptor file) {
  block->lease_ = {this, [this, address](void*) {
                     const Lock lock(mutex_);
                     --shared_blocks_;
                     const auto range = ranges_.find(address);
                     if (--range->second.leases > 0) return;
                     if (wipes_) journal_.Erase(range->second.slot);
                     ranges_.erase(range);
                   }};
  block->address_ = address;
  if (TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, static_cast<off_t>(size))) != 0) {
    throw SystemError("back a block with memory");
  }
  // So that no job takes page faults. A larger block is mostly a model's file, which none touches.
  constexpr uint64_t kLargestMappedAhead = 64U << 20U;
  block->mapping_ = Mapping(file.get(), size, PROT_READ | PROT_WRITE,
                            size <= kLargestMappedAhead ? MAP_POPULATE : 0);
  block->bytes_ = block->mapping_.bytes();
  block->file_ = std::move(file);
  for (const auto& device : devices_) block->pins_.push_back(device->Pin(block->bytes_));

  const Lock lock(mutex_);
  ranges_.at(address).block = block;
}

uint64_t Pool::Choose(const Request& request, uint64_t extent) {
  const uint64_t alignment = std::max<uint64_t>(request.alignment, PageSize());
  uint64_t address = FindGap(cursor_, kLowLimit, extent, alignment);
  if (address == 0) address = FindGap(kPoolBase, kLowLimit, extent, alignment);
  if (address == 0) {
    // The clients of what is still only inherited have most likely gone.
    std::erase_if(ranges_, [this](const auto& range) NPUD_REQUIRES(mutex_) {
      if (range.second.leases == 0) journal_.Erase(range.second.slot);
      return range.second.leases == 0;
    });
    address = FindGap(kPoolBase, kLowLimit, extent, alignment);
  }
  if (address != 0) journal_.SetCursor(cursor_ = address + extent);
  if (address == 0 && !request.low) address = FindGap(kLowLimit, kHighLimit, extent, alignment);
  if (address == 0) {
    throw Error(Code::kOutOfMemory, "no range of {} bytes is free below 4 GiB; free blocks or ask for a 64-bit address", request.size);
  }
  return address;
}

Pool::Range& Pool::Enter(const AllocationJournal::Entry& entry) {
  return ranges_[entry.address] = {entry.end, entry.inode, journal_.Add(entry)};
}

bool Pool::IsFree(uint64_t address, uint64_t end) const {
  return FindGap(address, end, end - address, PageSize()) == address;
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
