#include "runtime/scheduler/streams.h"

#include <ranges>

#include "proto/base/job_checks.h"
#include "runtime/scheduler/scheduler.h"

namespace npud {

void Streams::Launch(Scheduler& scheduler, const std::shared_ptr<Job>& job) {
  scheduler.CheckDevice(job->device);
  {
    const Lock lock(mutex_);
    // The limit is doubled because a client may hear of a job's end before `count_` falls.
    CheckOpenJobs(count_ / 2);
    ++count_;
    const StreamPlace place = std::exchange(job->place, {});
    job->may_wait = true;
    // The job keeps its account alive, and so this object too.
    job->done = [this, &scheduler, stream = place.stream,
                 done = std::move(job->done)](Outcome outcome) mutable {
      done(std::move(outcome));
      Submit(scheduler, End(stream));
    };
    std::deque<Entry>& stream = streams_[place.stream];
    Entry& entry = stream.emplace_back(Entry{nullptr, place});
    if (stream.size() > 1) {
      stream[stream.size() - 2].dependents.push_back(&entry);
      ++entry.blockers;
    }
    if (job->after.stream != place.stream) Follow(entry, job->after);
    if (entry.blockers > 0) {
      entry.job = job;
      return;
    }
  }
  Submit(scheduler, {job});
}

// Makes `entry` wait for all the jobs up to `last` in that place's stream.
void Streams::Follow(Entry& entry, StreamPlace last) {
  const auto found = streams_.find(last.stream);
  if (found == streams_.end()) return;
  for (Entry& earlier : std::views::reverse(found->second)) {
    if (earlier.place.position > last.position) continue;
    earlier.dependents.push_back(&entry);
    ++entry.blockers;
    return;
  }
}

// Removes the stream's first job, which has ended, and returns the jobs that may start now.
Streams::Jobs Streams::End(uint64_t stream) {
  Jobs freed;
  const Lock lock(mutex_);
  const auto found = streams_.find(stream);
  for (Entry* dependent : found->second.front().dependents) {
    if (--dependent->blockers == 0) freed.push_back(std::move(dependent->job));
  }
  found->second.pop_front();
  if (found->second.empty()) streams_.erase(found);
  --count_;
  return freed;
}

// A refused job ends at once and frees the next. The limit on open jobs bounds that recursion.
void Streams::Submit(Scheduler& scheduler, const Jobs& jobs) {
  for (const std::shared_ptr<Job>& job : jobs) {
    try {
      scheduler.Submit(job);
    } catch (const std::exception& exception) {
      job->work.reset();
      job->done({AsError(exception)});
    }
  }
}

}  // namespace npud
