// An asynchronous job that goes to the next daemon if need be, when somebody asks after it.
#pragma once

#include "client/core/recovery/retry.h"

namespace npud::client {

// `first` has been admitted. Nothing that `submission` points to need last, except its buffers.
std::unique_ptr<JobFuture> NewRepeatableJob(const std::shared_ptr<Route>& route,
                                      const Submission& submission, const Journey& journey,
                                      std::unique_ptr<JobAttempt> first);

}  // namespace npud::client
