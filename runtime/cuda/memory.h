// A GPU's memory: one budget, over an arena for each stream.
#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "proto/base/mutex.h"
#include "runtime/cuda/api.h"
#include "runtime/onnx/engine.h"

namespace npud::cuda {

class Arena;

// Thread-safe. Outlives its arenas.
class Gpu {
 public:
  // From now on, what the engine allocates there comes from the calling thread's current arena.
  Gpu(Ort::Env& engine, int index, uint64_t budget);

  int index() const { return index_; }
  uint64_t budget() const { return budget_; }
  uint64_t used() const;

 private:
  friend class Arena;

  const int index_;
  const uint64_t budget_;

  mutable Mutex mutex_;  // also guards the arenas
  uint64_t used_ = 0;
  std::list<Arena*> arenas_;
};

// The memory of one stream's work. A freed block serves the stream's next request at once, since
// the stream keeps their order, and leaves the arena only when the budget is short. Thread-safe.
class Arena {
 public:
  // While it lives, this thread works on the arena's GPU, and the engine allocates from the arena.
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

  // Throws kOutOfMemory past the budget.
  void* Allocate(size_t size);
  void Free(void* block);

  // Gives up the free blocks, and from then on keeps all: a recorded graph goes on using them.
  void Dedicate();

  // For the engine, which frees only what it allocated in the same arena.
  static Arena& current();

 private:
  using Blocks = std::vector<void*>;

  void Shed(Blocks& shed);
  static void Release(const Blocks& blocks);

  Gpu& gpu_;
  std::unordered_map<void*, size_t> sizes_;  // of all its blocks
  std::multimap<size_t, void*> free_;
  bool dedicated_ = false;
};

}  // namespace npud::cuda
