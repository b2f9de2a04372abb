#include "runtime/scheduler/job_watchdog.h"

namespace npud {

Overseer::Run::Run(Overseer& overseer, Time started, const std::stop_token& client)
    : overseer_(overseer) {
  {
    const Lock lock(overseer.mutex_);
    if (overseer.spare_.empty()) overseer.spare_.emplace_back();
    record_ = overseer.spare_.begin();
    record_->started = started;
    overseer.running_.splice(overseer.running_.end(), overseer.spare_, record_);
  }
  on_close_.emplace(client, [this] { record_->stop.request_stop(); });
}

Overseer::Run::~Run() {
  on_close_.reset();
  const Lock lock(overseer_.mutex_);
  if (record_->stop.stop_requested()) {
    overseer_.running_.erase(record_);
  } else {
    overseer_.spare_.splice(overseer_.spare_.begin(), overseer_.running_, record_);
  }
}

Error Overseer::Run::Explain(const std::exception& exception) const {
  const Lock lock(overseer_.mutex_);
  if (record_->stopped) {
    return Error(Code::kLimit, "the job was stopped at the run-time-limit of ",
                 overseer_.limit_.count(), " s");
  }
  return record_->stop.stop_requested() ? Error(Code::kCancelled, "the client has gone")
                                        : AsError(exception);
}

bool Overseer::Inspect(Time now) {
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

bool Overseer::idle() const {
  const Lock lock(mutex_);
  return running_.empty();
}

}  // namespace npud
