#include "runtime/worker/onnx/working_memory.h"

#include <bit>
#include <list>

#include "proto/base/bytes.h"
#include "proto/base/mutex.h"
#include "proto/base/posix.h"
#include "runtime/host/machine.h"

namespace npud::onnx {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kLarge = 64U << 10U;
constexpr size_t kMaxSpares = 256;
constexpr uint64_t kMaxSpareBytes = uint64_t{1} << 30U;
// This many spare bytes are never trimmed, so that a rare high-priority job takes no page faults.
constexpr uint64_t kAlwaysSpare = 64U << 20U;
constexpr Duration kIdleTime = std::chrono::seconds(5);

struct Meter {
  uint64_t job = 0;  // This numbers the thread's latest job.
  bool running = false;
  uint64_t used = 0;
};
thread_local Meter meter;

struct Pages {
  Mapping mapping;
  Time freed{};
};

// A header lies just before each block.
struct alignas(kAlignment) Header {
  size_t size;
  const Meter* meter;  // This is null outside a job.
  uint64_t job;
  void* small;  // This is the heap allocation, or null if the block lies in `large`.
  std::list<Pages>::iterator large;
};

class Allocator : public OrtAllocator {
 public:
  explicit Allocator(uint64_t of_a_job)
      : OrtAllocator{ORT_API_VERSION},
        of_a_job_(of_a_job),
        of_all_(std::max(of_a_job, UsableMemory() / 2)) {
    // The engine turns an exception into its status, and does not look for a null.
    Alloc = Reserve = [](OrtAllocator* self, size_t size) {
      return static_cast<Allocator*>(self)->Take(size);
    };
    Free = [](OrtAllocator* self, void* block) { static_cast<Allocator*>(self)->Give(block); };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const Allocator*>(self)->info_;
    };
  }

  void ReturnIdle() {
    std::list<Pages> returned;  // Here and below, these pages are unmapped outside the lock.
    const Time long_ago = Clock::now() - kIdleTime;
    const Lock lock(mutex_);
    while (spare_bytes_ > kAlwaysSpare && spares_.back().freed < long_ago) DropOldest(returned);
  }

 private:
  void* Take(size_t size) {
    if (size > (meter.running ? of_a_job_ - meter.used : SIZE_MAX / 2)) {
      throw Error(Code::kOutOfMemory,
                  "Failed to allocate {} bytes: the job has {}, and job-memory is {}", size,
                  meter.used, of_a_job_);
    }
    Header header{size, meter.running ? &meter : nullptr, meter.job};
    void* place = nullptr;
    if (size < kLarge) {
      size_t room = size + sizeof header + kAlignment;
      place = header.small = ::operator new(room);
      std::align(kAlignment, size + sizeof header, place, room);
    } else {
      header.large = TakePages(header);
      place = header.large->mapping.bytes().data();
    }
    if (meter.running) meter.used += size;
    return new (place) Header(header) + 1;
  }

  void Give(void* block) {
    if (block == nullptr) return;
    const Header header = static_cast<Header*>(block)[-1];
    if (header.meter == &meter && header.job == meter.job)
      meter.used -= std::min<uint64_t>(meter.used, header.size);
    if (header.small != nullptr) return ::operator delete(header.small);
    header.large->freed = Clock::now();
    std::list<Pages> returned;
    const Lock lock(mutex_);
    if (header.meter != nullptr) in_jobs_ -= header.size;
    spare_bytes_ += header.large->mapping.bytes().size();
    spares_.splice(spares_.begin(), taken_, header.large);
    while (spares_.size() > kMaxSpares || spare_bytes_ > std::min(of_a_job_, kMaxSpareBytes))
      DropOldest(returned);
  }

  // Prefers the most recently freed pages that fit, which are the likeliest to be in the cache.
  std::list<Pages>::iterator TakePages(const Header& header) {
    const size_t size = header.size + sizeof header;
    const uint64_t charge = header.meter != nullptr ? header.size : 0;
    {
      const Lock lock(mutex_);
      if (charge > of_all_ - std::min(of_all_, in_jobs_)) {
        throw Error(
            Code::kOutOfMemory,
            "Failed to allocate {} bytes: the running jobs have {}, and may have {} together",
            header.size, in_jobs_, of_all_);
      }
      for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
        const size_t has = spare->mapping.bytes().size();
        if (has < size || has / 4 > size) continue;
        in_jobs_ += charge;
        spare_bytes_ -= has;
        taken_.splice(taken_.begin(), spares_, spare);
        return spare;
      }
    }
    // The size is rounded up, so that growing shapes need not each have a new mapping.
    Mapping mapping = MapPages(RoundUp(size, std::bit_floor(size) / 8));
    const Lock lock(mutex_);
    in_jobs_ += charge;
    return taken_.insert(taken_.begin(), {std::move(mapping)});
  }

  // Spare pages count against the worker's limit on memory, so they give way to new ones.
  Mapping MapPages(size_t size) try { return Mapping::Anonymous(size); } catch (const Error&) {
    {
      const Lock lock(mutex_);
      spares_.clear();
      spare_bytes_ = 0;
    }
    return Mapping::Anonymous(size);
  }

  void DropOldest(std::list<Pages>& to) NPUD_REQUIRES(mutex_) {
    spare_bytes_ -= spares_.back().mapping.bytes().size();
    to.splice(to.end(), spares_, std::prev(spares_.end()));
  }

  const Ort::MemoryInfo info_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const uint64_t of_a_job_;
  const uint64_t of_all_;

  Mutex mutex_;
  std::list<Pages> taken_ NPUD_GUARDED_BY(mutex_);
  std::list<Pages> spares_ NPUD_GUARDED_BY(mutex_);  // The most recently freed come first.
  uint64_t spare_bytes_ NPUD_GUARDED_BY(mutex_) = 0;
  uint64_t in_jobs_ NPUD_GUARDED_BY(mutex_) = 0;
};

Allocator* allocator = nullptr;

}  // namespace

void LimitWorkingMemory(Ort::Env& engine, uint64_t of_a_job) {
  if (allocator == nullptr) engine.RegisterAllocator(allocator = new Allocator(of_a_job));
}

WorkingMemory::WorkingMemory() { meter = {meter.job + 1, true}; }

WorkingMemory::~WorkingMemory() { meter.running = false; }

void ReturnIdleMemory() { allocator->ReturnIdle(); }

}  // namespace npud::onnx
