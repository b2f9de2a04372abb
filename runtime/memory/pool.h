// Manages the shared memory pool, which is one budget and one space of "physical" addresses.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "proto/base/address_space.h"
#include "proto/base/guards.h"
#include "proto/base/mutex.h"
#include "proto/base/posix.h"
#include "runtime/identity.h"
#include "runtime/memory/allocation_journal.h"

namespace npud {

class Pool;

// Counts bytes against the pool and against its owner's quotas until it is destroyed.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  MemoryCharge(MemoryCharge&& other) noexcept = default;
  MemoryCharge& operator=(MemoryCharge other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    owner_.swap(other.owner_);
    return *this;
  }
  ~MemoryCharge();

 private:
  friend class Pool;

  Pool* pool_ = nullptr;
  uint64_t bytes_ = 0;
  std::shared_ptr<const Identity> owner_;  // This is null if nothing is charged.
};

// Holds memory that is charged to the pool and to its owner's quotas until the last reference goes.
// Only a shared block has an address and a descriptor.
class Block : public std::enable_shared_from_this<Block> {
 public:
  ~Block();

  uint64_t address() const { return address_; }
  std::span<std::byte> bytes() const { return bytes_; }
  // Throws unless the range lies within the block.
  std::span<std::byte> Slice(uint64_t offset, uint64_t size) const;
  int descriptor() const { return file_.get(); }

 private:
  friend class Pool;

  bool Holds(uint64_t offset, uint64_t size) const {
    return offset <= bytes().size() && size <= bytes().size() - offset;
  }

  MemoryCharge charge_;
  CountGuard count_;
  Cleanup release_addresses_;
  // If this points to true, the destructor drops the block's pages.
  const std::atomic<bool>* wipe_ = nullptr;
  uint64_t address_ = 0;
  std::shared_ptr<const Identity> owner_;
  Descriptor file_;
  Mapping mapping_;
  std::string adopted_;
  std::span<std::byte> bytes_;  // These lie in `mapping_` or in `adopted_`.
};

// Allocates blocks within the pool's size and their owners' quotas. It is thread-safe, and must
// outlive its blocks and charges.
class Pool {
 public:
  struct Usage {
    uint64_t size = 0;
    uint64_t used = 0;
    uint64_t blocks = 0;
  };

  explicit Pool(uint64_t size, uint64_t max_blocks = UINT64_MAX)
      : size_(size), max_blocks_(max_blocks) {}

  // Avoids the addresses that `journal` lists for as long as other low ones are free, and records
  // new blocks in it. Call this before any block exists.
  void Inherit(AllocationJournal journal);
  // Stops wiping freed blocks, so that their clients can take the contents to the next daemon.
  void KeepContents() { wipes_ = false; }

  // The next five functions throw kOutOfMemory past the pool's size or a quota. The first three
  // also throw kLimit past `max_blocks`.
  //
  // Returns a shared block that is zeroed, backed by real pages, and never reused. The call takes
  // time in proportion to the size.
  std::shared_ptr<Block> Allocate(const BlockRequest& request,
                                  std::shared_ptr<const Identity> owner);
  // Returns an earlier daemon's shared block at the address that it had. Clients that bring the
  // same file get the same block.
  std::shared_ptr<Block> Restore(Descriptor file, uint64_t address, uint64_t size,
                                 std::shared_ptr<const Identity> owner);
  // These two return a block that no client can map. The first is zeroed; the second takes `bytes`.
  std::shared_ptr<Block> AllocatePrivate(uint64_t size, std::shared_ptr<const Identity> owner);
  std::shared_ptr<Block> Adopt(std::string bytes, std::shared_ptr<const Identity> owner);
  // Charges for memory that lies outside any block, for as long as the result lives.
  MemoryCharge Charge(uint64_t bytes, std::shared_ptr<const Identity> owner);

  // Returns the block that holds the range. Throws kUnknownHandle unless `reader` may share it.
  std::shared_ptr<Block> Find(uint64_t address, uint64_t size, const Identity& reader) const;

  Usage usage() const;

 private:
  friend class MemoryCharge;

  struct Range {
    uint64_t end() const { return entry.end; }

    AllocationJournal::Entry entry;
    size_t journal_slot = 0;
    uint32_t users = 0;          // This is zero for a range that is only inherited.
    std::weak_ptr<Block> block;  // This is empty until the block is ready.
  };

  std::shared_ptr<Block> NewBlock(uint64_t size, uint64_t alignment,
                                  std::shared_ptr<const Identity> owner);
  void Share(const std::shared_ptr<Block>& block, uint64_t address, uint64_t size, Descriptor file);
  void Refund(const MemoryCharge& charge);
  uint64_t ChooseAddress(const BlockRequest& request) NPUD_REQUIRES(mutex_);
  Range& AddRange(const AllocationJournal::Entry& entry) NPUD_REQUIRES(mutex_);

  const uint64_t size_;
  const uint64_t max_blocks_;
  std::atomic<bool> wipes_ = true;
  std::atomic<uint32_t> blocks_ = 0;  // This counts both shared and private blocks.
  Mutex restoring_;

  mutable Mutex mutex_;
  AddressSpace<Range> addresses_ NPUD_GUARDED_BY(mutex_);
  uint64_t shared_blocks_ NPUD_GUARDED_BY(mutex_) = 0;
  AllocationJournal journal_ NPUD_GUARDED_BY(mutex_);
  std::map<const Quota*, uint64_t> charged_ NPUD_GUARDED_BY(mutex_);
  uint64_t used_ NPUD_GUARDED_BY(mutex_) = 0;
};

}  // namespace npud
