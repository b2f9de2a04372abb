#include "runtime/memory/pool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace npud {
namespace {

uint64_t InodeOf(const Descriptor& file) {
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0) throw SystemError("look at a block");
  return facts.st_ino;
}

bool IsRange(uint64_t address, uint64_t end) {
  return address >= kPoolBase && address < end && end <= kHighLimit &&
         (address | end) % PageSize() == 0;
}

}  // namespace

MemoryCharge::~MemoryCharge() {
  if (owner_) pool_->Refund(*this);
}

Block::~Block() {
  // A client that kept its mapping must not keep the memory with it.
  if (file_ && wipe_ != nullptr && *wipe_) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(RoundUp(bytes().size(), PageSize())));
  }
}

std::span<std::byte> Block::Slice(uint64_t offset, uint64_t size) const {
  if (!Holds(offset, size)) {
    throw Error(Code::kInvalidArgument, "{} bytes at offset {} reach past the end of a block of {}",
                size, offset, bytes().size());
  }
  return bytes().subspan(offset, size);
}

void Pool::Inherit(AllocationJournal journal) {
  const AllocationJournal::Contents contents = journal.Read();
  const Lock lock(mutex_);
  journal_ = std::move(journal);
  addresses_.set_cursor(contents.cursor);
  for (const AllocationJournal::Entry& entry : contents.entries) {
    if (IsRange(entry.address, entry.end) &&
        addresses_.IsFree(entry.address, entry.end - entry.address))
      AddRange(entry);
  }
  journal_.Truncate();
}

std::shared_ptr<Block> Pool::Allocate(const BlockRequest& request,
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
    address = ChooseAddress(request);
    ++AddRange({address, address + extent, inode}).users;
    ++shared_blocks_;
  }
  Share(block, address, request.size, std::move(file));
  return block;
}

// A restored block is never wiped, because a process that is not back yet may share it.
std::shared_ptr<Block> Pool::Restore(Descriptor file, uint64_t address, uint64_t size,
                                     std::shared_ptr<const Identity> owner) {
  const uint64_t end = address + RoundUp(std::min(size, kHighLimit), PageSize());
  if (!IsRange(address, end))
    throw Error(Code::kInvalidArgument, "no block had {} bytes at physical address {}", size,
                address);
  if (SealedFileSize(file) != end - address)
    throw Error(Code::kInvalidArgument,
                "the block did not arrive as a sealed memory file of its size");
  const uint64_t inode = InodeOf(file);
  const auto its_range = [&]() NPUD_REQUIRES(mutex_) {
    const auto found = addresses_.ranges().find(address);
    const bool same = found != addresses_.ranges().end() && found->second.entry.inode == inode &&
                      found->second.end() == end;
    return same ? &found->second : nullptr;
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
    if (range == nullptr && !addresses_.IsFree(address, end - address))
      throw Error(Code::kUnknownHandle, "physical address {} is now another block's", address);
    ++(range != nullptr ? *range : AddRange({address, end, inode})).users;
    ++shared_blocks_;
  }
  Share(block, address, size, std::move(file));
  return block;
}

std::shared_ptr<Block> Pool::AllocatePrivate(uint64_t size, std::shared_ptr<const Identity> owner) {
  std::shared_ptr<Block> block = NewBlock(size, 0, std::move(owner));
  // It is a file so that a worker can use it in place.
  block->file_ = CreateMemoryFile("npud-block", RoundUp(size, PageSize()));
  block->wipe_ = &wipes_;
  block->mapping_ = Mapping(block->file_.get(), size, PROT_READ | PROT_WRITE);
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

MemoryCharge Pool::Charge(uint64_t bytes, std::shared_ptr<const Identity> owner) {
  {
    const Lock lock(mutex_);
    for (const auto& quota : owner->quotas) {
      const auto found = charged_.find(quota.get());
      const uint64_t held = found != charged_.end() ? found->second : 0;
      const uint64_t maximum = quota->bytes;  // A reload may have put this below `held`.
      if (bytes > maximum - std::min(maximum, held)) {
        throw Error(Code::kOutOfMemory,
                    "{} more bytes would exceed the {} of {}: {} of {} bytes are in use", bytes,
                    quota->setting, quota->holder, held, maximum);
      }
    }
    if (bytes > size_ - used_) {
      throw Error(
          Code::kOutOfMemory,
          "the pool has no room for {} bytes: {} of {} are in use; free blocks or raise pool-size",
          bytes, used_, size_);
    }
    used_ += bytes;
    for (const auto& quota : owner->quotas) charged_[quota.get()] += bytes;
  }
  MemoryCharge charge;
  charge.pool_ = this;
  charge.bytes_ = bytes;
  charge.owner_ = std::move(owner);
  return charge;
}

void Pool::Refund(const MemoryCharge& charge) {
  const Lock lock(mutex_);
  used_ -= charge.bytes_;
  for (const auto& quota : charge.owner_->quotas) {
    uint64_t& charged = charged_[quota.get()];
    charged -= charge.bytes_;
    if (charged == 0) charged_.erase(quota.get());
  }
}

std::shared_ptr<Block> Pool::Find(uint64_t address, uint64_t size, const Identity& reader) const {
  std::shared_ptr<Block> block;
  {
    const Lock lock(mutex_);
    if (const Range* range = addresses_.Find(address)) block = range->block.lock();
  }
  if (block) {
    const Identity& owner = *block->owner_;
    const bool shared =
        owner.uid == reader.uid && (!owner.rights().isolated || owner.listener == reader.listener);
    if (shared && size > 0 && block->Holds(address - block->address(), size)) return block;
  }
  throw Error(Code::kUnknownHandle,
              "no block of this user holds the {} bytes at physical address {}", size, address);
}

Pool::Usage Pool::usage() const {
  const Lock lock(mutex_);
  return {size_, used_, shared_blocks_};
}

// Returns a block that is charged for whole pages but has no memory yet.
std::shared_ptr<Block> Pool::NewBlock(uint64_t size, uint64_t alignment,
                                      std::shared_ptr<const Identity> owner) {
  CheckBlock(size, alignment);
  if (size > std::min<uint64_t>(size_, SIZE_MAX)) {
    throw Error(Code::kOutOfMemory,
                "a block of {} bytes is larger than the pool of {}; raise pool-size", size, size_);
  }
  auto block = std::make_shared<Block>();
  block->count_ = CountGuard(blocks_);
  if (block->count_.count_at_entry() > max_blocks_)
    throw Error(Code::kLimit, "the pool holds its max-blocks of {}; free some", max_blocks_);
  block->charge_ = Charge(RoundUp(size, PageSize()), owner);
  block->owner_ = std::move(owner);
  return block;
}

// Gives a shared block its memory. The range at `address` must already count the block as a user.
void Pool::Share(const std::shared_ptr<Block>& block, uint64_t address, uint64_t size,
                 Descriptor file) {
  block->release_addresses_ = Cleanup([this, address] {
    const Lock lock(mutex_);
    --shared_blocks_;
    const auto range = addresses_.ranges().find(address);
    if (--range->second.users > 0) return;
    if (wipes_) journal_.Erase(range->second.journal_slot);
    addresses_.ranges().erase(range);
  });
  block->address_ = address;
  if (TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, static_cast<off_t>(size))) != 0) {
    throw SystemError("back a block with memory");
  }
  // Pages are mapped ahead so that no job takes page faults. A larger block is usually a model's
  // file, which no job touches.
  constexpr uint64_t kLargestMappedAhead = 64U << 20U;
  block->mapping_ = Mapping(file.get(), size, PROT_READ | PROT_WRITE,
                            size <= kLargestMappedAhead ? MAP_POPULATE : 0);
  block->bytes_ = block->mapping_.bytes();
  block->file_ = std::move(file);

  const Lock lock(mutex_);
  addresses_.ranges().at(address).block = block;
}

uint64_t Pool::ChooseAddress(const BlockRequest& request) {
  std::optional<uint64_t> address = addresses_.ChooseLow(request);
  if (!address) {
    // The clients of the ranges that are still only inherited have most likely gone.
    std::erase_if(addresses_.ranges(), [this](const auto& range) NPUD_REQUIRES(mutex_) {
      if (range.second.users == 0) journal_.Erase(range.second.journal_slot);
      return range.second.users == 0;
    });
    address = addresses_.Choose(request);
  }
  journal_.SetCursor(addresses_.cursor());
  return *address;
}

Pool::Range& Pool::AddRange(const AllocationJournal::Entry& entry) {
  return addresses_.ranges()[entry.address] = {entry, journal_.Add(entry)};
}

}  // namespace npud
