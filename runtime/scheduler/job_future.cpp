#include "runtime/scheduler/job_future.h"

namespace npud {

void Receipt::Finish(Outcome outcome) {
  {
    const Lock lock(mutex_);
    outcome_ = std::move(outcome);
  }
  finish_.notify_all();
}

bool Receipt::WaitFor(Duration patience) const {
  const Lock lock(mutex_);
  return finish_.wait_for(mutex_, patience,
                          [this]() NPUD_REQUIRES(mutex_) { return outcome_.has_value(); });
}

std::vector<Tensor> Receipt::Collect() {
  const Lock lock(mutex_);
  if (outcome_->error) throw Error(*outcome_->error);
  return std::move(outcome_->results);
}

}  // namespace npud
