// Holds back each of a client's jobs until the jobs that it must follow have ended.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "proto/base/job_types.h"
#include "proto/base/mutex.h"

namespace npud {

struct Job;
class Scheduler;

// A stream is a number that the client chooses, and exists while it has jobs. A job can follow only
// jobs that were launched before it, so none waits for ever. This class is thread-safe.
class Streams {
 public:
  // Does what Scheduler::Submit() does, for a job that has a place in a stream.
  void Launch(Scheduler& scheduler, const std::shared_ptr<Job>& job);

 private:
  struct Entry {
    std::shared_ptr<Job> job;  // This is set only while the job is held back.
    StreamPlace place;
    int blockers = 0;
    std::vector<Entry*> dependents;
  };
  using Jobs = std::vector<std::shared_ptr<Job>>;

  void Follow(Entry& entry, StreamPlace last) NPUD_REQUIRES(mutex_);
  Jobs End(uint64_t stream);
  static void Submit(Scheduler& scheduler, const Jobs& jobs);

  Mutex mutex_;
  std::map<uint64_t, std::deque<Entry>> streams_ NPUD_GUARDED_BY(mutex_);
  size_t count_ NPUD_GUARDED_BY(mutex_) = 0;
};

}  // namespace npud
