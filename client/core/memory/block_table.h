// Tracks the pool blocks that this process has mapped.
#pragma once

#include <map>
#include <optional>

#include "client/core/recovery/retained_fd.h"
#include "client/core/transport/connection.h"
#include "proto/base/address_space.h"

namespace npud::client {

// Describes memory as the vendor APIs do. Either address may be missing, stale or foreign.
struct Buffer {
  uint64_t physical = 0;
  std::byte* pointer = nullptr;
  size_t size = 0;
};

inline std::string Hex(uint64_t address) { return Format("{:#x}", address); }
inline std::string Hex(const void* pointer) { return Hex(reinterpret_cast<uintptr_t>(pointer)); }

// Owns the mapping of one pool block. On a remote connection, the block is ordinary memory with a
// physical address that the library makes up.
class MappedBlock {
 public:
  // Allocates a block for the library's own use, which is not restored after a daemon restart.
  static std::unique_ptr<MappedBlock> Allocate(const std::shared_ptr<Connection>& connection,
                                               uint64_t size);
  // Maps the block in the daemon's reply to an Allocate or a Map request.
  MappedBlock(const std::shared_ptr<Connection>& connection, Reply reply, bool restorable);
  MappedBlock(const std::shared_ptr<Connection>& remote, uint64_t physical, uint64_t size);

  const DaemonHandle& held() const { return held_; }
  uint64_t physical() const { return physical_; }
  std::span<std::byte> bytes() const { return mapping_.bytes(); }

  // Records whether the program last asked for a cached mapping. It is only reported back.
  mutable std::atomic<bool> mapped_as_cached = false;

 private:
  friend class BlockTable;

  DaemonHandle held_;  // If the block is in a BlockTable, that table's mutex guards this.
  uint64_t physical_;
  Mapping mapping_;
  RetainedFd file_;
};

// Owns the program's blocks, and finds them by pointer or physical address. It is thread-safe.
class BlockTable {
 public:
  // Names part of a block as the daemon does, by its handle and an offset.
  struct Range {
    uint64_t block = 0;
    uint64_t offset = 0;
    uint64_t size = 0;

    void CopyTo(v1::Tensor& tensor) const;
  };

  Buffer Allocate(const std::shared_ptr<Connection>& connection,
                  const v1::session::Allocate& allocation);
  // The block stays while it is mapped with Map(), here or elsewhere, or while a job uses it.
  void Free(uint64_t physical);
  void FreeAll();

  // Maps part of one of this user's blocks. Unless the connection is remote, another process may
  // have allocated it.
  std::byte* Map(const std::shared_ptr<Connection>& connection, uint64_t physical, uint64_t size);
  void Unmap(const std::byte* pointer);

  // Hands the blocks to a new daemon. A block that it cannot take becomes ordinary memory.
  void Restore(const std::shared_ptr<Connection>& connection);

  uint64_t PhysicalAddressOf(const std::byte* pointer) const;

  // Returns the block that contains `pointer`, or null. It stays mapped while the result is held.
  std::shared_ptr<const MappedBlock> Pin(const std::byte* pointer) const;

  // Returns where the daemon of `connection` finds `buffer`, which is cut to its block's end. If
  // the result's block is zero, the caller must copy `buffer`. Throws if it is not mapped memory.
  Range Locate(Buffer& buffer, const Connection& connection) const;

 private:
  struct Entry {
    uint64_t end() const { return block->physical() + block->bytes().size(); }

    std::shared_ptr<MappedBlock> block;
    mutable bool allocated = false;
    mutable uint64_t maps = 0;
  };

  // Returns nothing if the new block's addresses clash with a block that was not restored.
  std::optional<Buffer> TryAllocate(const std::shared_ptr<Connection>& connection,
                                    const v1::session::Allocate& allocation);
  std::byte* MapKnown(uint64_t physical, uint64_t size) NPUD_REQUIRES(mutex_);
  const Entry& Insert(std::unique_ptr<MappedBlock> block) NPUD_REQUIRES(mutex_);
  std::shared_ptr<MappedBlock> RemoveIfUnused(const Entry& entry) NPUD_REQUIRES(mutex_);
  const Entry* AtPointer(const std::byte* pointer) const NPUD_REQUIRES(mutex_);
  bool IsFree(const MappedBlock& block) const NPUD_REQUIRES(mutex_) {
    return by_physical_.IsFree(block.physical(), block.bytes().size());
  }

  mutable Mutex mutex_;
  AddressSpace<Entry> by_physical_ NPUD_GUARDED_BY(mutex_);
  std::map<const std::byte*, const Entry*> by_pointer_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
