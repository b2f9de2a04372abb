#include "client/core/stream.h"

#include <thread>

#include "client/core/core.h"

namespace npud::client {
namespace {

constexpr size_t kMaxPending = 256;
// A pending job holds a second copy of its host memory, so the total is limited.
constexpr size_t kMaxPendingHostBytes = 16U << 20U;

// Returns whether the job has ended by `end`. A job whose daemon has gone counts as ended, and
// throws its error when it is collected.
bool Await(JobFuture& job, Time end) try {
  if (end == kNever) job.Wait();
  while (end != kNever && !job.ended()) {
    if (Clock::now() >= end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
} catch (const Error&) {
  return true;
}

}  // namespace

uint64_t NewStreamId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

void Stream::Launch(JobOptions options, std::span<const Argument> arguments, size_t input_count,
                    const Start& start) {
  Pending pending;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].device_block != 0) continue;
    const std::span<const std::byte> range(arguments[i].buffer.pointer, arguments[i].buffer.size);
    pending.host_bytes += range.size();
    if (i >= input_count) pending.host_outputs.push_back(range);
    // Earlier writes to this memory are collected first, because an input is sent now, and an
    // output may be written before another stream's earlier outputs are collected.
    for (const auto& stream : Core::Get().streams().all()) {
      if (i < input_count || stream.get() != this) stream->CollectWritesTo(range);
    }
  }
  Add(options, std::move(pending), start);
}

std::shared_ptr<const StreamEvent> Stream::Record(Task& marker) {
  auto mark = std::make_shared<StreamEvent>();
  mark->stream = weak_from_this();
  Add({}, {.mark = mark}, [&](const JobOptions& options) {
    mark->place = options.place;
    std::unique_ptr<JobFuture> job = marker.Start({{}, 0, options});
    mark->connection = marker.transport()->task().connection();
    return job;
  });
  return mark;
}

void Stream::WaitFor(Task& marker, const StreamEvent& mark) {
  bool lost = mark.reached && !mark.time;
  if (!mark.reached) {
    Add({.after = mark.place}, {}, [&](const JobOptions& options) {
      std::unique_ptr<JobFuture> job = marker.Start({{}, 0, options});
      lost = mark.connection.lock() != marker.transport()->task().connection();
      return job;
    });
  }
  const Lock lock(mutex_);
  if (lost && !error_)
    error_ = Error(Code::kUnavailable,
                   "the daemon has gone, and with it the event that the stream waits for");
}

bool Stream::Collect(Time end, uint64_t position) {
  std::shared_ptr<JobFuture> last;
  {
    const Lock lock(mutex_);
    for (const Pending& each : pending_) {
      if (each.position > position) break;
      last = each.job;
    }
    position = std::min(position, launched_);
  }
  const bool all_ended = !last || Await(*last, end);
  const Lock lock(mutex_);
  while (!pending_.empty() && pending_.front().position <= position &&
         (all_ended || Await(*pending_.front().job, Time{})))
    CollectFirst();
  return all_ended;
}

void Stream::ThrowAnyError() {
  const Lock lock(mutex_);
  if (const std::optional<Error> error = std::exchange(error_, {}))
    throw Error(error->code(), "a job in the stream failed: {}", error->what());
}

void Stream::CollectWritesTo(std::span<const std::byte> range) {
  uint64_t last = 0;
  {
    const Lock lock(mutex_);
    for (const Pending& each : pending_) {
      for (const std::span<const std::byte> output : each.host_outputs)
        last = Overlap(output, range) ? each.position : last;
    }
  }
  if (last != 0) Collect(kNever, last);
}

void Stream::Add(JobOptions options, Pending pending, const Start& start) {
  options.device = device_;
  options.asynchronous = true;
  for (bool made_room = false;;) {
    uint64_t wait_for = 0;
    try {
      const Lock lock(mutex_);
      if (pending_.size() < kMaxPending && host_bytes_ < kMaxPendingHostBytes) {
        options.place = {id_, pending.position = launched_ + 1};
        pending.job = start(options);
        ++launched_;
        host_bytes_ += pending.host_bytes;
        pending_.push_back(std::move(pending));
        return;
      }
      wait_for = pending_[pending_.size() / 4].position;
    } catch (const Error& error) {
      // Other streams' uncollected jobs may be using up the limit, so collect them and retry once.
      if ((error.code() != Code::kLimit && error.code() != Code::kOutOfMemory) ||
          std::exchange(made_room, true))
        throw;
      for (const auto& stream : Core::Get().streams().all()) stream->Collect(kNever);
    }
    Collect(kNever, wait_for);
  }
}

void Stream::CollectFirst() {
  const Pending first = std::move(pending_.front());
  pending_.pop_front();
  host_bytes_ -= first.host_bytes;
  try {
    const Time time = first.job->Collect().ended;
    if (first.mark) first.mark->time = time;
  } catch (const Error& error) {
    if (!error_) error_ = error;
  }
  if (first.mark) first.mark->reached = true;
}

std::shared_ptr<Stream> Streams::Create(uint32_t device) {
  auto stream = std::make_shared<Stream>(device);
  const Lock lock(mutex_);
  streams_.remove_if([](const auto& other) { return other.expired(); });
  streams_.push_back(stream);
  return stream;
}

std::vector<std::shared_ptr<Stream>> Streams::all() {
  std::vector<std::shared_ptr<Stream>> all;
  const Lock lock(mutex_);
  for (const auto& stream : streams_) {
    if (auto alive = stream.lock()) all.push_back(std::move(alive));
  }
  return all;
}

void Streams::Synchronize(Stream& stream, Time end, uint64_t position) {
  if (!stream.Collect(end, position))
    throw Error(Code::kDeadline, "the stream did not finish within the timeout");
  CollectEnded();
  stream.ThrowAnyError();
}

void Streams::CollectEnded() {
  for (const auto& stream : all()) stream->Collect(Time{});
}

}  // namespace npud::client
