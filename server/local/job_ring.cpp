#include "server/local/job_ring.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <cstring>

#include "server/api/forward.h"

namespace npud {

using ring::Phase;
using std::memory_order_relaxed;

class JobRing::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::shared_ptr<Client> client, int memory)
      : client_(std::move(client)), mapping_(memory, sizeof(ring::Ring), PROT_READ | PROT_WRITE) {}

  std::shared_ptr<JobSource> source(Priority priority) {
    return {shared_from_this(), priority == Priority::kHigh ? &high_ : &normal_};
  }

 private:
  class Source : public JobSource {
   public:
    Source(Shared& owner, Priority priority)
        : owner_(owner), priority_(priority), queue_(owner.ring().queues[priority]) {}

    bool HasJobs() const override {
      return queue_.count.load(memory_order_relaxed) != taken_.load(memory_order_relaxed) &&
             !owner_.client_->closed();
    }

    void Drain() override {
      const Lock lock(mutex_);
      const uint32_t count = queue_.count.load(std::memory_order_acquire);
      for (uint32_t next = taken_.load(memory_order_relaxed); next != count; ++next) {
        if (owner_.client_->closed()) return;
        const uint32_t slot = queue_.entries[next % kMaxOpenJobs].load(memory_order_relaxed);
        if (count - next > kMaxOpenJobs || slot >= kMaxOpenJobs || ++owner_.open_ > kMaxOpenJobs) {
          spdlog::warn("closing client \"{}\": it has corrupted its job ring",
                       owner_.client_->name());
          owner_.client_->Close();
          return;
        }
        taken_.store(next + 1, memory_order_relaxed);
        Take(owner_.ring().slots[slot]);
      }
    }

    void SetWatched(bool watched) override {
      queue_.watchers.fetch_add(watched ? 1 : UINT32_MAX, memory_order_relaxed);
    }

   private:
    void Parse(std::string_view shared) NPUD_REQUIRES(mutex_) {
      copy_ = shared;
      if (!request_.ParseFromString(copy_))
        throw Error(Code::kInvalidArgument, "the job's request is malformed");
    }

    void Take(ring::Slot& slot) NPUD_REQUIRES(mutex_) {
      uint32_t stamp = slot.stamp.load(memory_order_relaxed);
      slot.taken.store(1, memory_order_relaxed);
      try {
        const size_t size =
            std::min<size_t>(slot.size.load(memory_order_relaxed), slot.bytes.size());
        Parse({slot.bytes.data(), size});
        if (const v1::Tensor& spilled = request_.spilled(); request_.has_spilled()) {
          const auto block = owner_.client_->Find<Block>(Handle{spilled.block()});
          const auto bytes = block->Slice(
              spilled.offset(), std::min<uint64_t>(spilled.size(), ring::kMaxSpilledBytes));
          Parse({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
        }
        const std::shared_ptr<Job> job = MakeJob(*owner_.client_, request_);
        // The job keeps the source, and so the ring, for as long as `done` can be called.
        job->source = owner_.source(priority_);
        job->done = [owner = &owner_, &slot, stamp](const Outcome& outcome) {
          owner->End(slot, ring::WithPhase(stamp, Phase::kFinished), outcome);
        };
        owner_.client_->runtime().scheduler().Submit(job);
      } catch (const std::exception& exception) {
        owner_.End(slot, ring::WithPhase(stamp, Phase::kRefused), {AsError(exception)});
        return;
      }
      // Another thread may have finished the job already. A blocking caller is left asleep.
      const uint32_t accepted = ring::WithPhase(stamp, Phase::kAccepted);
      if (slot.stamp.compare_exchange_strong(stamp, accepted) && request_.asynchronous())
        Wake(slot);
    }

    Shared& owner_;
    const Priority priority_;
    ring::Queue& queue_;

    Mutex mutex_;
    std::atomic<uint32_t> taken_ = 0;  // This is written only under the mutex.
    std::string copy_ NPUD_GUARDED_BY(mutex_);
    v1::ForwardRequest request_ NPUD_GUARDED_BY(mutex_);
  };

  ring::Ring& ring() const { return mapping_.As<ring::Ring>(); }

  static void Wake(const ring::Slot& slot) {
    if (slot.sleepers != 0) FutexWake(slot.stamp);
  }

  // Results are written to the client's blocks, so only their shapes need to be reported.
  static std::string ShapesOf(const std::vector<Tensor>& results) {
    v1::ForwardResponse response;
    for (const Tensor& result : results)
      response.add_outputs()->mutable_shape()->Add(result.shape.begin(), result.shape.end());
    return response.SerializeAsString();
  }

  void End(ring::Slot& slot, uint32_t stamp, const Outcome& outcome) {
    const std::optional<Error>& error = outcome.error;
    std::string payload = error ? error->what() : "";
    if (!outcome.results.empty()) payload = ShapesOf(outcome.results);
    slot.size.store(payload.copy(slot.bytes.data(), slot.bytes.size()), memory_order_relaxed);
    slot.queued_seconds.store(static_cast<float>(Seconds(outcome.queue_time)),
                              memory_order_relaxed);
    slot.run_seconds.store(static_cast<float>(Seconds(outcome.run_time)), memory_order_relaxed);
    slot.finished_ns.store(std::chrono::nanoseconds(outcome.finished.time_since_epoch()).count(),
                           memory_order_relaxed);
    slot.error.store(static_cast<uint16_t>(error ? error->code() : Code::kOk),
                     memory_order_relaxed);
    --open_;
    slot.stamp = stamp;
    Wake(slot);
  }

  const std::shared_ptr<Client> client_;
  const Mapping mapping_;
  std::atomic<uint32_t> open_ = 0;  // This counts the jobs that were taken and have not ended.
  Source normal_{*this, Priority::kNormal};
  Source high_{*this, Priority::kHigh};
};

JobRing::JobRing(const std::shared_ptr<Client>& client)
    : memory_(CreateMemoryFile("npud-ring", sizeof(ring::Ring))) {
  Seal(memory_);
  shared_ = std::make_shared<Shared>(client, memory_.get());
  for (const Priority priority : kPriorities) {
    doorbells_[priority] = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create a doorbell"};
    listening_[priority] = client->runtime().scheduler().Listen(
        client->Allowed(priority), doorbells_[priority].get(), shared_->source(priority));
  }
}

std::vector<int> JobRing::descriptors() const {
  return {memory_.get(), doorbells_[Priority::kNormal].get(), doorbells_[Priority::kHigh].get()};
}

LoadBoard::LoadBoard(Scheduler& scheduler)
    : memory_(CreateMemoryFile("npud-load", sizeof(ring::LoadBoard))),
      mapping_(memory_.get(), sizeof(ring::LoadBoard), PROT_READ | PROT_WRITE) {
  Seal(memory_, F_SEAL_FUTURE_WRITE);
  watching_ = scheduler.WatchLoad([&board = mapping_.As<ring::LoadBoard>()](size_t device,
                                                                            const Load& load) {
    board.devices[device].counts.store({load.waiting, load.unfinished}, std::memory_order_release);
  });
}

}  // namespace npud
