// The shared memory pool: one budget, and one space of "physical" addresses.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "proto/base/mutex.h"
#include "proto/base/posix.h"
#include "runtime/memory/allocation_journal.h"
#include "runtime/devices/device.h"
#include "runtime/identity.h"

namespace npud {

// Memory that is charged to the pool and to its owner's quotas until the last reference goes. Only
// a shared block has an address and a descriptor.
class Block {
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

  std::shared_ptr<void> charge_;
  std::shared_ptr<void> count_;
  std::shared_ptr<void> lease_;              // of its addresses
  const std::atomic<bool>* wipe_ = nullptr;  // whether its pages are to go with it
  uint64_t address_ = 0;
  std::shared_ptr<const Identity> owner_;
  Descriptor file_;
  Mapping mapping_;
  std::string adopted_;
  std::span<std::byte> bytes_;  // in one of those two
  std::vector<std::shared_ptr<void>> pins_;
};

// Thread-safe. Outlives its blocks.
class Pool {
 public:
  struct Request {
    uint64_t size = 0;
    uint64_t alignment = 0;  // a power of two, or zero; blocks are aligned to a page anyway
    bool low = false;        // must end below kLowLimit
  };

  struct Usage {
    uint64_t size = 0;
    uint64_t used = 0;
    uint64_t blocks = 0;
  };

  // Shared blocks are pinned for the `devices`.
  explicit Pool(uint64_t size, Devices devices = {}, uint64_t max_blocks = UINT64_MAX)
      : size_(size), devices_(devices), max_blocks_(max_blocks) {}

  // Keeps clear of the blocks that the book lists, while there are other addresses, and lists its
  // own there. Call it before any block exists.
  void Inherit(AllocationJournal journal);
  // From now on, a block that goes keeps its contents, for its clients to take to the next daemon.
  void KeepContents() { wipes_ = false; }

  // These five throw kOutOfMemory past the pool's size or a quota, and kLimit past the most blocks.
  // A shared block: zeroed, backed by real pages, and never reused. Takes time in proportion.
  std::shared_ptr<Block> Allocate(const Request& request, std::shared_ptr<const Identity> owner);
  // A shared block of an earlier daemon's, at the address that it had. Clients that bring the same
  // file get the same block.
  std::shared_ptr<Block> Restore(Descriptor file, uint64_t address, uint64_t size,
                                 std::shared_ptr<const Identity> owner);
  // Blocks that no client can map: of zeros, and of the bytes that came with a request.
  std::shared_ptr<Block> AllocatePrivate(uint64_t size, std::shared_ptr<const Identity> owner);
  std::shared_ptr<Block> Adopt(std::string bytes, std::shared_ptr<const Identity> owner);
  // For memory that lies elsewhere, while the result lives.
  std::shared_ptr<void> Charge(uint64_t bytes, std::shared_ptr<const Identity> owner);

  // The block that holds the whole range, if `reader` may share it. Throws kUnknownHandle if not.
  std::shared_ptr<Block> Find(uint64_t address, uint64_t size, const Identity& reader) const;

  Usage usage() const;

 private:
  struct Range {
    uint64_t end;
    uint64_t inode;
    size_t slot;                 // in the book
    uint32_t leases = 0;         // none if it is only inherited
    std::weak_ptr<Block> block;  // empty until it is ready
  };

  std::shared_ptr<Block> NewBlock(uint64_t size, uint64_t alignment,
                                  std::shared_ptr<const Identity> owner);
  void Share(const std::shared_ptr<Block>& block, uint64_t address, uint64_t size, Descriptor file);
  uint64_t Choose(const Request& request, uint64_t extent) NPUD_REQUIRES(mutex_);
  Range& Enter(const AllocationJournal::Entry& entry) NPUD_REQUIRES(mutex_);
  bool IsFree(uint64_t address, uint64_t end) const NPUD_REQUIRES(mutex_);
  uint64_t FindGap(uint64_t from, uint64_t limit, uint64_t size, uint64_t alignment) const
      NPUD_REQUIRES(mutex_);

  const uint64_t size_;
  const Devices devices_;
  const uint64_t max_blocks_;
  std::atomic<bool> wipes_ = true;
  std::atomic<uint64_t> blocks_ = 0;  // shared and private
  Mutex restoring_;

  mutable Mutex mutex_;
  std::map<uint64_t, Range> ranges_ NPUD_GUARDED_BY(mutex_);
  uint64_t shared_blocks_ NPUD_GUARDED_BY(mutex_) = 0;
  AllocationJournal journal_ NPUD_GUARDED_BY(mutex_);
  std::map<const Quota*, uint64_t> charged_ NPUD_GUARDED_BY(mutex_);
  uint64_t used_ NPUD_GUARDED_BY(mutex_) = 0;
  // Moving on keeps a stale address from naming a newer block for as long as possible.
  uint64_t cursor_ NPUD_GUARDED_BY(mutex_) = kPoolBase;
};

}  // namespace npud
