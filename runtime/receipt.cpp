#include "runtime/receipt.h"

namespace npud {

void Receipt::Finish(const Outcome& outcome) {
  {
    const Lock lock(mutex_);
    finished_ = true;
    if (outcome.error != nullptr) error_ = *outcome.error;
  }
  finish_.notify_all();
}

bool Receipt::WaitFor(Duration patience) const {
  const Lock lock(mutex_);
  return finish_.wait_for(mutex_, patience, [this]() NPUD_REQUIRES(mutex_) { return finished_; });
}

std::vector<Tensor> Receipt::Collect() {
  const Lock lock(mutex_);
  if (error_) throw Error(*error_);
  return std::move(results_);
}

}  // namespace npud
