#include "client/core/recovery/retry.h"

#include "client/core/core.h"

namespace npud::client {
namespace {

bool WritesOverItsInput(JobAttempt& attempt, const Submission& submission) {
  const auto bytes = [](const Argument& each) {
    return std::span(each.buffer.pointer, each.device_block == 0 ? each.buffer.size : 0);
  };
  for (size_t i = 0; attempt.writes_in_place() && i < submission.input_count; ++i) {
    for (const Argument& output : submission.arguments.subspan(submission.input_count)) {
      if (attempt.CopyOfInput(i).empty() && Overlap(bytes(submission.arguments[i]), bytes(output)))
        return true;
    }
  }
  return false;
}

[[noreturn]] void Refuse(std::string_view why) {
  throw Error(Code::kUnavailable, "the daemon has gone, and {}", why);
}

}  // namespace

std::shared_ptr<Connection> Reconnect() { return Core::Get().Connect(); }

void RetryState::RecordLoss(JobAttempt* attempt, const Submission& submission) {
  if (submission.options.device_connection != nullptr) throw DeviceMemoryLost();
  if (++lost_daemons_ == kMaxDaemons) Refuse("so have those after it; submit the job again");
  if (attempt == nullptr || !attempt->may_have_started()) return;
  if (submission.options.place.stream != 0) Refuse("the stream's jobs with it; launch them again");
  if (WritesOverItsInput(*attempt, submission))
    Refuse(
        "the job may have written over its own input; fill that again, and submit the job again");
  // A job that was running each time that a daemon went may be what crashes them.
  if (std::exchange(may_have_started_, true))
    Refuse("this is the second that went during the job, so it is not sent again");
}

}  // namespace npud::client
