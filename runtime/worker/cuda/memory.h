// Manages a GPU's memory as one budget, which is shared by an arena for each stream.
#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "proto/base/mutex.h"
#include "runtime/worker/cuda/api.h"
#include "runtime/worker/onnx/engine.h"

namespace npud::cuda {

class Arena;

// Accounts for one GPU's memory budget. It is thread-safe, and must outlive its arenas.
class Gpu {
 public:
  // Makes the engine take its memory on this GPU from the calling thread's current arena.
  Gpu(Ort::Env& engine, int index, uint64_t budget);

  int index() const { return index_; }
  uint64_t budget() const { return budget_; }
  uint64_t used() const;

 private:
  friend class Arena;

  const int index_;
  const uint64_t budget_;

  mutable Mutex mutex_;  // It also guards the members of every arena.
  uint64_t used_ = 0;
  std::list<Arena*> arenas_;
};

// Allocates the memory for one stream's work, and is thread-safe. A freed block can serve the next
// request at once, since the stream runs its work in order. Free blocks go back to CUDA when the
// budget runs short.
class Arena {
 public:
  // While this object lives, the thread uses the arena's GPU and the engine allocates from the
  // arena.
  class Current {
   public:
    explicit Current(Arena& arena);
    Current(const Current&) = delete;
    ~Current();

   private:
    Arena* before_;
  };

  explicit Arena(Gpu& gpu);
  Arena(const Arena&) = delete;
  ~Arena();

  // Throws kOutOfMemory if the block would exceed the GPU's budget.
  void* Allocate(size_t size);
  void Free(void* block);

  // Releases the free blocks, and keeps every block from then on, since a recorded graph uses them.
  void Dedicate();

  // Returns the calling thread's arena, or throws if it has none. It serves the engine's allocator,
  // which frees a block only in the arena that allocated it.
  static Arena& current();

 private:
  using Blocks = std::vector<void*>;

  void TakeFreeBlocks(Blocks& shed);
  static void Release(const Blocks& blocks);

  Gpu& gpu_;
  std::unordered_map<void*, size_t> sizes_;  // This covers used and free blocks alike.
  std::multimap<size_t, void*> free_;
  bool dedicated_ = false;
};

}  // namespace npud::cuda
