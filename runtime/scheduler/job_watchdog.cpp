#include "runtime/scheduler/job_watchdog.h"

#include "runtime/scheduler/job.h"

namespace npud {

JobWatchdog::Run::Run(JobWatchdog& watchdog, Time started, const Job* job) : watchdog_(watchdog) {
  {
    const Lock lock(watchdog.mutex_);
    if (watchdog.spare_.empty()) watchdog.spare_.emplace_back();
    record_ = watchdog.spare_.begin();
    record_->job = job;
    record_->started = started;
    if (watchdog.stopping_ || (job != nullptr && job->cancelled)) record_->stop.request_stop();
    watchdog.running_.splice(watchdog.running_.end(), watchdog.spare_, record_);
  }
  if (job != nullptr)
    on_close_.emplace(job->account->closed.get_token(), [this] { record_->stop.request_stop(); });
}

JobWatchdog::Run::~Run() {
  on_close_.reset();
  const Lock lock(watchdog_.mutex_);
  if (record_->stop.stop_requested()) {
    watchdog_.running_.erase(record_);
  } else {
    watchdog_.spare_.splice(watchdog_.spare_.begin(), watchdog_.running_, record_);
  }
}

Error JobWatchdog::Run::Explain(const std::exception& exception) const {
  const Lock lock(watchdog_.mutex_);
  if (record_->late) {
    return Error(Code::kLimit, "the job was stopped at the run-time-limit of {} s",
                 watchdog_.limit_.count());
  }
  return record_->stop.stop_requested() ? Error(Code::kCancelled, "the client has gone")
                                        : AsError(exception);
}

void JobWatchdog::Inspect(Time now) {
  const Lock lock(mutex_);
  for (Record& record : running_) {
    if (record.stop.stop_requested()) continue;
    const Job* job = record.job;
    record.late = now - record.started >= limit_;
    if (record.late || (job != nullptr && job->caller_has_left && job->caller_has_left()))
      record.stop.request_stop();
  }
}

void JobWatchdog::Cancel(Job& job) {
  const Lock lock(mutex_);
  job.cancelled = true;
  for (const Record& record : running_) {
    if (record.job == &job) record.stop.request_stop();
  }
}

void JobWatchdog::StopAll() {
  const Lock lock(mutex_);
  stopping_ = true;
  for (const Record& record : running_) record.stop.request_stop();
}

}  // namespace npud
