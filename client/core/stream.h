// Declares streams, whose jobs run one after another while the program carries on. The daemon keeps
// their order, so no job waits for a round trip; the client only collects them.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "client/core/task.h"

namespace npud::client {

class Stream;

// Marks a point in a stream, which the program or another stream can wait for.
struct StreamEvent {
  std::weak_ptr<Stream> stream;
  StreamPlace place;
  std::weak_ptr<Connection> connection;
  std::atomic<bool> reached = false;
  // This is when the event was reached, on the daemon's clock. It stays empty if its job failed.
  std::optional<Time> time;
};

// Returns an id that is unique within this process.
uint64_t NewStreamId();

// Launches jobs in order on one device, and keeps their first error. This class is thread-safe.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  using Start = std::function<std::unique_ptr<JobFuture>(const JobOptions&)>;

  explicit Stream(uint32_t device) : device_(device) {}

  uint32_t device() const { return device_; }

  // Launches a job by calling `start` with the job's place added to the options. If `start` throws,
  // nothing is launched. Blocks first if too many jobs or bytes are pending.
  void Launch(JobOptions options, std::span<const Argument> arguments, size_t input_count,
              const Start& start);
  // Record() and WaitFor() each launch an empty job of the task `marker`.
  std::shared_ptr<const StreamEvent> Record(Task& marker);
  void WaitFor(Task& marker, const StreamEvent& mark);

  // Collects the jobs up to `position`, waiting until `end`. Returns whether all of them ended.
  bool Collect(Time end, uint64_t position = UINT64_MAX);
  // Throws the first error of the jobs collected since the previous call, if there is one.
  void ThrowAnyError();
  // Waits for and collects the jobs up to the last one that has an output in `range`.
  void CollectWritesTo(std::span<const std::byte> range);

 private:
  struct Pending {
    uint64_t position = 0;
    std::shared_ptr<JobFuture> job;
    std::vector<std::span<const std::byte>> host_outputs;
    size_t host_bytes = 0;
    std::shared_ptr<StreamEvent> mark;
  };

  void Add(JobOptions options, Pending pending, const Start& start);
  void CollectFirst() NPUD_REQUIRES(mutex_);

  const uint32_t device_;
  const uint64_t id_ = NewStreamId();

  Mutex mutex_;
  uint64_t launched_ NPUD_GUARDED_BY(mutex_) = 0;
  std::deque<Pending> pending_ NPUD_GUARDED_BY(mutex_);
  size_t host_bytes_ NPUD_GUARDED_BY(mutex_) = 0;
  std::optional<Error> error_ NPUD_GUARDED_BY(mutex_);
};

// Tracks the streams of this process, without owning them. This class is thread-safe.
class Streams {
 public:
  std::shared_ptr<Stream> Create(uint32_t device);
  std::vector<std::shared_ptr<Stream>> all();

  // Waits for the stream's jobs up to `position`, and collects other streams' ended jobs, which may
  // have preceded them. Throws the stream's first error, or kDeadline at `end`.
  void Synchronize(Stream& stream, Time end = kNever, uint64_t position = UINT64_MAX);
  void CollectEnded();

 private:
  Mutex mutex_;
  std::list<std::weak_ptr<Stream>> streams_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
