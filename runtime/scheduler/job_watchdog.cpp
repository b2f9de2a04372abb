#include "runtime/scheduler/job_watchdog.h"

namespace npud {

JobWatchdog::Run::Run(JobWatchdog& watchdog, Time started, const std::stop_token& client)
    : watchdog_(watchdog) {
  {
    const Lock lock(watchdog.mutex_);
    if (watchdog.spare_.empty()) watchdog.spare_.emplace_back();
    record_ = watchdog.spare_.begin();
    record_->started = started;
    watchdog.running_.splice(watchdog.running_.end(), watchdog.spare_, record_);
  }
  on_close_.emplace(client, [this] { record_->stop.request_stop(); });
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
  if (record_->stopped) {
    return Error(Code::kLimit, "the job was stopped at the run-time-limit of {} s",
                 watchdog_.limit_.count());
  }
  return record_->stop.stop_requested() ? Error(Code::kCancelled, "the client has gone")
                                        : AsError(exception);
}

bool JobWatchdog::Inspect(Time now) {
  // An engine stops only between operators.
  const Duration grace = std::max<Duration>(limit_ / 4, std::chrono::seconds(2));
  bool hung = false;
  const Lock lock(mutex_);
  for (Record& record : running_) {
    if (now - record.started < limit_) continue;
    if (!record.stopped) record.stopped = now;
    record.stop.request_stop();
    hung = hung || now - *record.stopped >= grace;
  }
  return hung;
}

bool JobWatchdog::idle() const {
  const Lock lock(mutex_);
  return running_.empty();
}

}  // namespace npud
