#include "runtime/worker/cuda/memory.h"

#include "proto/base/bytes.h"

namespace npud::cuda {
namespace {

thread_local Arena* current_arena = nullptr;

struct EngineAllocator : OrtAllocator {
  explicit EngineAllocator(int index)
      : OrtAllocator{ORT_API_VERSION}, info("Cuda", OrtDeviceAllocator, index, OrtMemTypeDefault) {
    // The engine turns an exception into an error status, but does not check for null.
    Alloc = Reserve = [](OrtAllocator*, size_t size) { return Arena::current().Allocate(size); };
    // Without a current arena, the block stays allocated until its own arena is destroyed.
    Free = [](OrtAllocator*, void* block) {
      if (current_arena != nullptr) current_arena->Free(block);
    };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const EngineAllocator*>(self)->info;
    };
  }

  Ort::MemoryInfo info;
};

}  // namespace

Gpu::Gpu(Ort::Env& engine, int index, uint64_t budget) : index_(index), budget_(budget) {
  static auto& allocators = *new std::map<int, EngineAllocator>;
  if (const auto [place, added] = allocators.try_emplace(index, index); added)
    engine.RegisterAllocator(&place->second);
}

uint64_t Gpu::used() const {
  const Lock lock(mutex_);
  return used_;
}

Arena::Current::Current(Arena& arena) : before_(current_arena) {
  Cuda().cudaSetDevice.address(arena.gpu_.index());
  current_arena = &arena;
}

Arena::Current::~Current() { current_arena = before_; }

Arena& Arena::current() {
  if (current_arena == nullptr)
    throw Error(Code::kInternal, "the engine asked for GPU memory outside a job");
  return *current_arena;
}

Arena::Arena(Gpu& gpu) : gpu_(gpu) {
  const Lock lock(gpu_.mutex_);
  gpu_.arenas_.push_back(this);
}

Arena::~Arena() {
  Blocks all;
  {
    const Lock lock(gpu_.mutex_);
    gpu_.arenas_.remove(this);
    for (const auto& [block, size] : sizes_) {
      gpu_.used_ -= size;
      all.push_back(block);
    }
  }
  Release(all);
}

void* Arena::Allocate(size_t size) {
  constexpr size_t kGrain = 512;
  if (size <= gpu_.budget_) size = RoundUp(std::max<size_t>(size, 1), kGrain);
  Blocks shed;
  uint64_t used = 0;
  {
    const Lock lock(gpu_.mutex_);
    if (const auto fit = free_.lower_bound(size); fit != free_.end() && fit->first / 2 <= size)
      return free_.extract(fit).mapped();
    for (Arena* arena : gpu_.arenas_) {
      if (size > gpu_.budget_ - gpu_.used_) arena->TakeFreeBlocks(shed);
    }
    used = gpu_.used_;
    if (size <= gpu_.budget_ - used) gpu_.used_ += size;
  }
  Release(shed);
  if (size > gpu_.budget_ - used) {
    throw Error(Code::kOutOfMemory,
                "Failed to allocate {} bytes on the GPU: {} of its budget of {} are in use; "
                "release models, or raise the device's memory option",
                size, used, gpu_.budget_);
  }
  void* block = nullptr;
  const int result = Cuda().cudaMalloc.address(&block, size);
  const Lock lock(gpu_.mutex_);
  if (result != 0) gpu_.used_ -= size;
  Check("cudaMalloc", result);
  sizes_[block] = size;
  return block;
}

void Arena::Free(void* block) {
  const Lock lock(gpu_.mutex_);
  if (const auto found = sizes_.find(block); found != sizes_.end())
    free_.emplace(found->second, block);
}

void Arena::Dedicate() {
  Blocks shed;
  {
    const Lock lock(gpu_.mutex_);
    TakeFreeBlocks(shed);
    dedicated_ = true;
  }
  Release(shed);
}

void Arena::TakeFreeBlocks(Blocks& shed) {
  if (dedicated_) return;
  for (const auto& [size, block] : std::exchange(free_, {})) {
    gpu_.used_ -= size;
    sizes_.erase(block);
    shed.push_back(block);
  }
}

// cudaFree waits for kernels that may still use the blocks, so call this without the lock.
void Arena::Release(const Blocks& blocks) {
  for (void* block : blocks) Cuda().cudaFree.address(block);
}

}  // namespace npud::cuda
