#include "client/core/memory/block_table.h"

#include <sys/mman.h>

#include <charconv>

#include "client/core/core.h"

namespace npud::client {
namespace {

// Programs written for 32-bit boards pass pointers through 32-bit integers. So a block is mapped
// at its own physical address if that is free, and else as low as the system can.
Mapping MapLow(int file, uint64_t physical, uint64_t size) {
  constexpr int kReadWrite = PROT_READ | PROT_WRITE;
  if (size > SIZE_MAX) throw Error(Code::kOutOfMemory, "the block is too large to map");
  const auto hint = static_cast<uintptr_t>(physical);
  const int flags = file < 0 ? MAP_ANONYMOUS : MAP_POPULATE;
  Mapping mapping(file, static_cast<size_t>(size), kReadWrite, flags, hint);
#ifdef MAP_32BIT
  if (reinterpret_cast<uintptr_t>(mapping.bytes().data()) != hint) {
    try {
      return {file, static_cast<size_t>(size), kReadWrite, flags | MAP_32BIT};
    } catch (const Error&) {
      // The one gigabyte of low addresses is full, so the first mapping is used.
    }
  }
#endif
  return mapping;
}

// Returns whether every page of the range is mapped in this process.
bool IsMapped(const std::byte* pointer, size_t size) {
  const auto start = reinterpret_cast<uintptr_t>(pointer);
  const uintptr_t skew = start % PageSize();
  return size <= UINTPTR_MAX - start && msync(reinterpret_cast<void*>(start - skew),
                                              std::max<size_t>(size + skew, 1), MS_ASYNC) == 0;
}

}  // namespace

std::unique_ptr<MappedBlock> MappedBlock::Allocate(const std::shared_ptr<Connection>& connection,
                                                   uint64_t size) {
  v1::session::Request request;
  request.mutable_allocate()->set_size(size);
  return std::make_unique<MappedBlock>(connection, connection->channel().Call(std::move(request)),
                                       /*restorable=*/false);
}

MappedBlock::MappedBlock(const std::shared_ptr<Connection>& connection, Reply reply,
                         bool restorable)
    : held_(connection, reply.response.block().handle()),
      physical_(reply.response.block().address()),
      mapping_(MapLow(reply.descriptor(0).get(), physical_, reply.response.block().size())) {
  if (restorable) file_ = RetainedFd(std::move(reply.descriptor(0)));
}

MappedBlock::MappedBlock(const std::shared_ptr<Connection>& remote, uint64_t physical,
                         uint64_t size)
    : held_(remote, 0), physical_(physical), mapping_(MapLow(-1, physical, size)) {}

void BlockTable::Range::CopyTo(v1::Tensor& tensor) const {
  tensor.set_block(block);
  tensor.set_offset(offset);
  tensor.set_size(size);
}

Buffer BlockTable::Allocate(const std::shared_ptr<Connection>& connection,
                            const v1::session::Allocate& allocation) {
  return WithReconnect(connection, [&](const auto& live) {
    // The daemon offers a new address on each try, but may wrap around, so the tries are limited.
    for (int tries = 0; tries < 65536; ++tries) {
      if (const std::optional<Buffer> buffer = TryAllocate(live, allocation)) return *buffer;
    }
    throw Error(Code::kOutOfMemory,
                "blocks from before the daemon restarted are in the way; free them");
  });
}

std::optional<Buffer> BlockTable::TryAllocate(const std::shared_ptr<Connection>& connection,
                                              const v1::session::Allocate& allocation) {
  std::unique_ptr<MappedBlock> block;
  if (!connection->remote()) {
    v1::session::Request request;
    *request.mutable_allocate() = allocation;
    block =
        std::make_unique<MappedBlock>(connection, connection->channel().Call(std::move(request)),
                                      /*restorable=*/true);
  }
  const Lock lock(mutex_);
  // Restore() may already have run for the next daemon, in which case it has missed this block.
  if (connection->channel().known_unusable()) throw connection->channel().MarkUnusable();
  if (!block) {
    CheckBlock(allocation.size(), allocation.alignment());
    const uint64_t address =
        by_physical_.Choose({allocation.size(), allocation.alignment(), allocation.low()});
    block = std::make_unique<MappedBlock>(connection, address, allocation.size());
  }
  if (!IsFree(*block)) return {};
  const Entry& entry = Insert(std::move(block));
  entry.allocated = true;
  return Buffer{entry.block->physical(), entry.block->bytes().data(), entry.block->bytes().size()};
}

void BlockTable::Free(uint64_t physical) {
  std::shared_ptr<MappedBlock> unused;  // Releasing calls the daemon, so it follows the unlock.
  const Lock lock(mutex_);
  const Entry* entry = by_physical_.Find(physical);
  if (entry == nullptr || entry->block->physical() != physical || !entry->allocated) {
    throw Error(Code::kUnknownHandle, "this process has allocated no block at physical address {}",
                Hex(physical));
  }
  entry->allocated = false;
  unused = RemoveIfUnused(*entry);
}

void BlockTable::FreeAll() {
  std::map<uint64_t, Entry> all;
  const Lock lock(mutex_);
  all.swap(by_physical_.ranges());
  by_pointer_.clear();
}

std::byte* BlockTable::Map(const std::shared_ptr<Connection>& connection, uint64_t physical,
                           uint64_t size) {
  {
    const Lock lock(mutex_);
    if (std::byte* pointer = MapKnown(physical, size)) return pointer;
  }
  if (connection->remote()) {
    throw Error(Code::kUnknownHandle,
                "no block of this process holds the {} bytes at physical address {}; over the "
                "network, processes share none",
                size, Hex(physical));
  }
  return WithReconnect(connection, [&](const auto& live) {
    v1::session::Request request;
    request.mutable_map()->set_address(physical);
    request.mutable_map()->set_size(size);
    auto block = std::make_unique<MappedBlock>(live, live->channel().Call(std::move(request)),
                                               /*restorable=*/true);
    const Lock lock(mutex_);
    if (live->channel().known_unusable()) throw live->channel().MarkUnusable();
    if (IsFree(*block)) Insert(std::move(block));
    if (std::byte* pointer = MapKnown(physical, size)) return pointer;
    throw Error(Code::kUnknownHandle,
                "physical address {} is also that of a block from before the daemon restarted; "
                "free that first",
                Hex(physical));
  });
}

// Counts a mapping and returns its pointer, or null if no block in the table holds the range.
std::byte* BlockTable::MapKnown(uint64_t physical, uint64_t size) {
  const Entry* entry = by_physical_.Find(physical);
  if (entry == nullptr) return nullptr;
  const auto rest = entry->block->bytes().subspan(physical - entry->block->physical());
  if (size == 0 || size > rest.size()) return nullptr;
  ++entry->maps;
  return rest.data();
}

void BlockTable::Restore(const std::shared_ptr<Connection>& connection) {
  std::vector<std::shared_ptr<MappedBlock>> blocks;
  {
    const Lock lock(mutex_);
    for (const auto& [physical, entry] : by_physical_.ranges()) blocks.push_back(entry.block);
  }
  for (const std::shared_ptr<MappedBlock>& block : blocks) {
    DaemonHandle held(connection, 0);
    if (block->file_ && !connection->remote()) {
      v1::session::Request request;
      request.mutable_restore()->set_address(block->physical());
      request.mutable_restore()->set_size(block->bytes().size());
      if (const auto reply =
              connection->channel().TryCall(std::move(request), {block->file_.get()}))
        held = {connection, reply->response.block().handle()};
    }
    const Lock lock(mutex_);
    std::swap(block->held_, held);
  }
}

void BlockTable::Unmap(const std::byte* pointer) {
  std::shared_ptr<MappedBlock> unused;
  const Lock lock(mutex_);
  const Entry* entry = AtPointer(pointer);
  if (entry == nullptr || entry->maps == 0) {
    throw Error(Code::kUnknownHandle, "{} was not mapped from a physical address", Hex(pointer));
  }
  --entry->maps;
  unused = RemoveIfUnused(*entry);
}

uint64_t BlockTable::PhysicalAddressOf(const std::byte* pointer) const {
  const Lock lock(mutex_);
  const Entry* entry = AtPointer(pointer);
  if (entry == nullptr) throw Error(Code::kUnknownHandle, "{} lies in no pool block", Hex(pointer));
  return entry->block->physical() + static_cast<uint64_t>(pointer - entry->block->bytes().data());
}

std::shared_ptr<const MappedBlock> BlockTable::Pin(const std::byte* pointer) const {
  const Lock lock(mutex_);
  const Entry* entry = AtPointer(pointer);
  return entry != nullptr ? entry->block : nullptr;
}

BlockTable::Range BlockTable::Locate(Buffer& buffer, const Connection& connection) const {
  {
    // On a board, a physical address that comes with a different pointer may be a camera frame's,
    // so the pointer takes precedence.
    const bool by_physical =
        buffer.pointer == nullptr || reinterpret_cast<uintptr_t>(buffer.pointer) == buffer.physical;
    const Lock lock(mutex_);
    const Entry* entry = by_physical ? by_physical_.Find(buffer.physical) : nullptr;
    if (entry != nullptr) {
      buffer.pointer = &entry->block->bytes()[buffer.physical - entry->block->physical()];
    } else {
      entry = AtPointer(buffer.pointer);
    }
    if (entry != nullptr) {
      const MappedBlock& block = *entry->block;
      const auto offset = static_cast<size_t>(buffer.pointer - block.bytes().data());
      buffer.size = std::min(buffer.size, block.bytes().size() - offset);
      if (block.held().connection().get() != &connection) return {};
      return {block.held().handle(), offset, buffer.size};
    }
  }
  if (buffer.size > 0 && (buffer.pointer == nullptr || !IsMapped(buffer.pointer, buffer.size))) {
    throw Error(Code::kInvalidArgument,
                "the {} bytes at {} (physical address {}) are not this process's memory: never "
                "allocated, or freed",
                buffer.size, Hex(buffer.pointer), Hex(buffer.physical));
  }
  return {};
}

const BlockTable::Entry& BlockTable::Insert(std::unique_ptr<MappedBlock> block) {
  Entry& entry = by_physical_.ranges()[block->physical()];
  entry.block = std::move(block);
  by_pointer_[entry.block->bytes().data()] = &entry;
  return entry;
}

std::shared_ptr<MappedBlock> BlockTable::RemoveIfUnused(const Entry& entry) {
  if (entry.allocated || entry.maps > 0) return nullptr;
  std::shared_ptr<MappedBlock> block = entry.block;
  by_pointer_.erase(block->bytes().data());
  by_physical_.ranges().erase(block->physical());
  return block;
}

const BlockTable::Entry* BlockTable::AtPointer(const std::byte* pointer) const {
  const auto after = by_pointer_.upper_bound(pointer);
  if (after == by_pointer_.begin()) return nullptr;
  const auto& [start, entry] = *std::prev(after);
  return pointer < start + entry->block->bytes().size() ? entry : nullptr;
}

}  // namespace npud::client
