// Jobs that run one after another while the program carries on. The daemon keeps their order, so
// none waits for a round trip; this side only collects them.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "client/core/task.h"

namespace npud::client {

class Stream;

// A point in a stream.
struct StreamEvent {
  std::weak_ptr<Stream> stream;
  StreamPlace place;
  std::weak_ptr<Connection> connection;
  std::atomic<bool> reached = false;
  std::optional<Time> time;  // once it is reached, on the daemon's clock; nothing if its job failed
};

// Never the same twice in a process.
uint64_t NewStreamId();

// Thread-safe.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  using Start = std::function<std::unique_ptr<JobFuture>(const JobOptions&)>;

  explicit Stream(uint32_t device) : device_(device) {}

  uint32_t device() const { return device_; }

  // `start` gets the options with the job's place filled in. What it throws passes through, and
  // nothing is launched. Waits first if much is pending.
  void Launch(JobOptions options, std::span<const Argument> arguments, size_t input_count,
              const Start& start);
  // These two launch a job of `marker`, a task that does nothing.
  std::shared_ptr<const StreamEvent> Record(Task& marker);
  void WaitFor(Task& marker, const StreamEvent& mark);

  // Collects the jobs up to `position`, waiting until `end` for them, and says whether all ended.
  bool Collect(Time end, uint64_t position = UINT64_MAX);
  // Throws the first error since the previous call.
  void ThrowAnyError();
  // Collects all that would write to the range when they are collected.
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

// The streams of this process. Thread-safe.
class Streams {
 public:
  std::shared_ptr<Stream> Create(uint32_t device);
  std::vector<std::shared_ptr<Stream>> all();

  // Waits for the stream's jobs up to `position`, and completes whatever has ended in others, since
  // those may have come first. Throws the stream's first error, or kDeadline at `end`.
  void Synchronize(Stream& stream, Time end = kNever, uint64_t position = UINT64_MAX);
  void CollectEnded();

 private:
  Mutex mutex_;
  std::list<std::weak_ptr<Stream>> streams_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud::client
