#include "runtime/devices/worker_connection.h"

#include <csignal>
#include <cstring>
#include <format>

#include "proto/base/limits.h"
#include "runtime/host/machine.h"

namespace npud {
namespace {

using namespace std::chrono_literals;
using worker::Mailbox;

// If the previous call was this short, the daemon polls for the reply for as long.
constexpr Duration kPollTime = 100us;
constexpr Duration kLongCall = 1ms;
constexpr Duration kCancelPollInterval = 20ms;
constexpr Duration kCancelGrace = 2s;

std::string LossText(int crash_signal, bool timed_out) {
  if (timed_out) return "the model's worker did not answer";
  if (crash_signal == 0)
    return "the model's worker was killed again and again, perhaps for lack of memory";
  if (crash_signal == SIGFPE) return "the model crashed the engine: an integer division overflowed";
  const char* name = sigdescr_np(crash_signal);
  return std::format("the model crashed the engine: {}", name != nullptr ? name : "Unknown signal");
}

}  // namespace

WorkerLost::WorkerLost(int crash_signal, bool taken, bool timed_out)
    : Error(Code::kRunFailed, LossText(crash_signal, timed_out)),
      crashed(crash_signal != 0),
      taken(taken),
      timed_out(timed_out) {}

void WorkerConnection::SetPriority(Priority priority) {
  priority_ = priority;
  ApplyPriority();
}

void WorkerConnection::ApplyPriority() const {
  // The worker has only claimed that the thread is its own.
  if (priority_ && tgkill(process_->info().pid, thread_, 0) == 0)
    SetThreadPriority(*priority_, thread_, brief_);
}

worker::Request& WorkerConnection::NewRequest(uint64_t model, const Lease& lease) {
  // A job's message is cleared and kept, so that the next job allocates nothing. Any other kind of
  // call replaces it.
  worker::Run* run = request_.release_run();
  request_.Clear();
  if (run != nullptr) {
    run->Clear();
    request_.set_allocated_run(run);
  }
  request_.set_model(model);
  request_.set_urgent(lease.priority == Priority::kHigh);
  request_.set_cores(lease.cores);
  return request_;
}

const worker::Reply& WorkerConnection::Call(const CallWait& wait,
                                            std::span<const int> descriptors) {
  const Time start = Clock::now();
  Exchange(wait, descriptors);
  const Mailbox::Sizes sizes = mailbox_.received();
  std::span<const std::byte> bytes = mailbox_.bytes();
  if (sizes.total > bytes.size()) {
    if (sizes.total > kMaxResultBytes + Mailbox::kCapacity)
      throw Error(Code::kLimit, "a reply may hold at most {} bytes", kMaxResultBytes);
    regions_.CompleteOutputs();
    worker::Request& fetch = NewRequest();
    bytes = regions_.Stage(sizes.total, fetch, *fetch.mutable_fetch());
    Exchange(wait, {});
  }
  call_time_ = Clock::now() - start;
  ++calls_;
  if (brief_ ? call_time_ > kLongCall : call_time_ < kPollTime) {
    brief_ = !brief_;
    ApplyPriority();
  }
  bytes = bytes.first(sizes.total);
  ParseReply(bytes, sizes.message, reply_);
  regions_.CompleteOutputs();
  data_ = bytes.subspan(sizes.message);
  return reply_;
}

Duration WorkerConnection::TakeCpuTime() {
  // To ask costs a system call, and the answer could save a short job's client little.
  if (call_time_ < kPollTime) return call_time_;
  const Duration before = std::exchange(cpu_time_, process_->CpuTime());
  return std::max(cpu_time_ - before, Duration::zero());
}

void WorkerConnection::Exchange(const CallWait& wait, std::span<const int> descriptors) {
  const size_t size = request_.ByteSizeLong();
  if (size > Mailbox::kCapacity) throw Error(Code::kLimit, "the job's description is too long");
  request_.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(mailbox_.bytes().data()));
  const std::vector<int> regions = regions_.TakeDescriptors();
  const bool sent = mailbox_.Send({size, size}, descriptors.empty() ? regions : descriptors);
  const Mailbox::Arrival arrival = sent ? AwaitReply(wait) : Mailbox::Arrival::kClosed;
  if (arrival == Mailbox::Arrival::kMessage) return;
  // The job may end only once nothing can write to its client's memory.
  process_->Kill();
  process_->AwaitExit(kControlTimeout);
  if (wait.stop_token.stop_requested()) throw Error(Code::kCancelled, "the client has gone");
  throw WorkerLost(mailbox_.crash_signal(), mailbox_.taken(),
                   arrival == Mailbox::Arrival::kTimeout);
}

Mailbox::Arrival WorkerConnection::AwaitReply(const CallWait& wait) {
  Duration spin = call_time_ < kPollTime ? kPollTime : 0s;
  if (!wait.cancel) {
    const std::stop_callback kill(wait.stop_token, [this] { process_->Kill(); });
    return mailbox_.Await(wait.end, spin);
  }
  while (!wait.stop_token.stop_requested()) {
    const Mailbox::Arrival arrival =
        mailbox_.Await(Clock::now() + kCancelPollInterval, std::exchange(spin, 0s));
    if (arrival != Mailbox::Arrival::kTimeout) return arrival;
  }
  wait.cancel(thread_);
  return mailbox_.Await(Clock::now() + kCancelGrace, 0s);
}

}  // namespace npud
