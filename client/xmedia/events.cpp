// Implements the events of xmedia_cl.h.

#include <thread>

#include "client/xmedia/graph.h"

namespace npud::xmedia {

int32_t Event::Poll() {
  try {
    if (status_ != XMEDIA_CL_SUBMITTED || !job_->ended()) return status_;
  } catch (const Error&) {
    // The daemon has gone, and the job has failed with it.
  }
  return Wait();
}

int32_t Event::Wait() {
  try {
    if (status_ == XMEDIA_CL_SUBMITTED) job_->Wait();
  } catch (const Error&) {
    // Collect() below throws the same error.
  }
  const std::scoped_lock lock(mutex_);
  if (status_ != XMEDIA_CL_SUBMITTED) return status_;
  try {
    job_->Collect();
    complete_();
    status_ = XMEDIA_CL_COMPLETED;
  } catch (const Error& error) {
    failure_ = error.what();
    status_ = XMEDIA_CL_FAILED;
  }
  for (const Callback& callback : std::exchange(callbacks_, {})) callback(status_);
  return status_;
}

bool Event::OnEnd(Callback callback) {
  Poll();
  const std::scoped_lock lock(mutex_);
  if (status_ != XMEDIA_CL_SUBMITTED) {
    callback(status_);
    return false;
  }
  callbacks_.push_back(std::move(callback));
  return callbacks_.size() == 1;
}

}  // namespace npud::xmedia

namespace {

using namespace npud;
using namespace npud::xmedia;

std::shared_ptr<Event> FindEvent(xmedia_cl_event event) {
  return Find<Event>(event, XMEDIA_CL_INVALID_EVENT);
}

// Waits on a detached thread, so that the run is completed even if the program never asks about it.
void WaitInBackground(const std::shared_ptr<Event>& event) {
  std::thread([event] { event->Wait(); }).detach();
}

}  // namespace

xmedia_cl_s32 xmedia_cl_wait_for_events(xmedia_cl_u32 count, xmedia_cl_event* events) {
  return Guarded(__func__, [&] {
    if (count == 0 || events == nullptr)
      throw VendorError(XMEDIA_CL_INVALID_EVENT_WAIT_LIST, "the list of events is empty");
    std::vector<std::shared_ptr<Event>> awaited(count);
    std::transform(events, events + count, awaited.begin(), FindEvent);
    for (const auto& event : awaited) event->Wait();
    for (size_t i = 0; i < count; ++i) {
      if (awaited[i]->Wait() == XMEDIA_CL_FAILED)
        throw VendorError(XMEDIA_CL_WAIT_EVENT_FAILED, "the run of event {} failed: {}", i,
                          awaited[i]->failure());
    }
  });
}

xmedia_cl_s32 xmedia_cl_query_event_status(xmedia_cl_event event, xmedia_cl_s32* status) {
  return Guarded(__func__, [&] { *Required(status, "status") = FindEvent(event)->Poll(); });
}

xmedia_cl_s32 xmedia_cl_set_event_callback(xmedia_cl_event event, xmedia_cl_s32 status,
                                           void (*callback)(xmedia_cl_event, xmedia_cl_s32, void*),
                                           void* user) {
  return Guarded(__func__, [&] {
    const std::shared_ptr<Event> found = FindEvent(event);
    if (callback == nullptr) throw VendorError(XMEDIA_CL_INVALID_USER_FUNC, "callback is null");
    if (status != XMEDIA_CL_COMPLETED && status != XMEDIA_CL_FAILED)
      throw Error(Code::kInvalidArgument, "a callback is for COMPLETED or FAILED");
    const auto call = [=](int32_t reached) {
      if (reached == status) callback(event, status, user);
    };
    if (found->OnEnd(call)) WaitInBackground(found);
  });
}

xmedia_cl_s32 xmedia_cl_release_event(xmedia_cl_event event) {
  return Guarded(__func__, [&] {
    const std::shared_ptr<Event> found = FindEvent(event);
    Cl().Release<Event>(ToHandle(event));
    if (found->Poll() == XMEDIA_CL_SUBMITTED) WaitInBackground(found);
  });
}
