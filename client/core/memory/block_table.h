// The pool blocks that this process has mapped.
#pragma once

#include <map>
#include <optional>

#include "client/core/recovery/retained_fd.h"
#include "client/core/transport/connection.h"
#include "proto/base/address_space.h"

namespace npud::client {

// Memory as the vendor APIs describe it. Either address may be missing, stale or foreign.
struct Buffer {
  uint64_t physical = 0;
  std::byte* pointer = nullptr;
  size_t size = 0;
};

inline std::string Hex(uint64_t address) { return Format("{:#x}", address); }
inline std::string Hex(const void* pointer) { return Hex(reinterpret_cast<uintptr_t>(pointer)); }

// Of a remote connection, it is ordinary memory with a physical address of our own making.
class MappedBlock {
 public:
  // For the library's own use: it ends with its daemon.
  static std::unique_ptr<MappedBlock> Allocate(const std::shared_ptr<Connection>& connection,
                                               uint64_t size);
  // Maps the answer to an Allocate or a Map.
  MappedBlock(const std::shared_ptr<Connection>& connection, Reply reply, bool restorable);
  MappedBlock(const std::shared_ptr<Connection>& remote, uint64_t physical, uint64_t size);

  const DaemonHandle& held() const { return held_; }
  uint64_t physical() const { return physical_; }
  std::span<std::byte> bytes() const { return mapping_.bytes(); }

  // What the program last said when it mapped the block. It changes nothing.
  mutable std::atomic<bool> called_cached = false;

 private:
  friend class BlockTable;

  DaemonHandle held_;  // guarded by the BlockTable that has it, if one does
  uint64_t physical_;
  Mapping mapping_;
  RetainedFd file_;
};

// Thread-safe.
class BlockTable {
 public:
  // Part of a block, in the daemon's terms.
  struct Place {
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

  // Maps part of a block of this user's, which another process may have allocated, unless the
  // connection is remote.
  std::byte* Map(const std::shared_ptr<Connection>& connection, uint64_t physical, uint64_t size);
  void Unmap(const std::byte* pointer);

  // Gives the blocks to a new daemon. One that it cannot take is ordinary memory from then on.
  void Restore(const std::shared_ptr<Connection>& connection);

  uint64_t PhysicalAddressOf(const std::byte* pointer) const;

  // Keeps the block around `pointer`, if there is one, in place.
  std::shared_ptr<const MappedBlock> Pin(const std::byte* pointer) const;

  // Where the daemon of `connection` finds `buffer`. If that is nowhere, the result's block is
  // zero, and `buffer` is left as memory to copy. Throws if it is no memory at all.
  Place Locate(Buffer& buffer, const Connection& connection) const;

 private:
  struct Entry {
    uint64_t end() const { return block->physical() + block->bytes().size(); }

    std::shared_ptr<MappedBlock> block;
    mutable bool allocated = false;
    mutable uint64_t maps = 0;
  };

  // Nothing if its addresses are those of a block that the daemon has not taken back.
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
