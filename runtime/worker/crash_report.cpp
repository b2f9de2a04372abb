#include "runtime/worker/crash_report.h"

#include <unistd.h>

#include <csignal>

namespace npud::worker {
namespace {

constexpr size_t kStackBytes = 64U << 10U;

thread_local std::atomic<const Mailbox*> thread_mailbox = nullptr;
std::atomic<const Mailbox*> process_mailbox = nullptr;

void OnCrash(int number) {
  const Mailbox* mailbox =
      thread_mailbox != nullptr ? thread_mailbox.load() : process_mailbox.load();
  if (mailbox != nullptr) mailbox->crash_signal() = number;
  _exit(128 + number);
}

}  // namespace

CrashReporter::CrashReporter(const Mailbox& mailbox, bool whole_process)
    : stack_(Mapping::Anonymous(kStackBytes)) {
  thread_mailbox = &mailbox;
  if (whole_process) process_mailbox = &mailbox;
  const stack_t stack{stack_.bytes().data(), 0, kStackBytes};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = OnCrash;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(number, &action, nullptr);
}

CrashReporter::~CrashReporter() {
  const Mailbox* own = thread_mailbox.exchange(nullptr);
  process_mailbox.compare_exchange_strong(own, nullptr);
  const stack_t none{nullptr, SS_DISABLE, 0};
  sigaltstack(&none, nullptr);
}

}  // namespace npud::worker
