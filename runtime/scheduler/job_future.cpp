#include "runtime/scheduler/job_future.h"

namespace npud {

void JobFuture::Finish(Outcome outcome) {
  {
    const Lock lock(mutex_);
    outcome_ = std::move(outcome);
  }
  finish_.notify_all();
}

bool JobFuture::WaitFor(Duration timeout) const {
  const Lock lock(mutex_);
  return finish_.wait_for(mutex_, timeout,
                          [this]() NPUD_REQUIRES(mutex_) { return outcome_.has_value(); });
}

std::vector<Tensor> JobFuture::Collect() {
  const Lock lock(mutex_);
  if (outcome_->error) throw Error(*outcome_->error);
  return std::move(outcome_->results);
}

}  // namespace npud
