#include "runtime/onnx/division.h"

#include <atomic>
#include <csignal>

namespace npud::onnx {
namespace {

thread_local std::atomic<bool> watched = false;
thread_local std::atomic<uint32_t> own = 0;
std::atomic<uint32_t> all = 0;

#ifdef __x86_64__
// DIV and IDIV are prefixes, the opcode F6 or F7, and one operand.
const uint8_t* AfterDivision(const uint8_t* code) {
  while (*code != 0xf6 && *code != 0xf7) ++code;
  const unsigned mode = code[1] / 64U;
  unsigned base = code[1] % 8U;
  code += 2;
  if (mode == 3) return code;
  if (base == 4) base = *code++ % 8U;
  if (mode == 1) return code + 1;
  return mode == 2 || base == 5 ? code + 4 : code;
}

void OnTrap(int number, siginfo_t* info, void* context) {
  if (!watched || info->si_code != FPE_INTDIV) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  ++own;
  ++all;
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  next = reinterpret_cast<greg_t>(AfterDivision(reinterpret_cast<const uint8_t*>(next)));
}
#endif

}  // namespace

void CatchBadDivisions() {
#ifdef __x86_64__
  struct sigaction action{};
  action.sa_sigaction = OnTrap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGFPE, &action, nullptr);
#endif
}

DivisionWatch::DivisionWatch() : own_before_(own), all_before_(all) {
  watched.store(true, std::memory_order_relaxed);
}

DivisionWatch::~DivisionWatch() { watched.store(false, std::memory_order_relaxed); }

bool DivisionWatch::on_this_thread() const { return own != own_before_; }

bool DivisionWatch::on_any_thread() const { return all != all_before_; }

}  // namespace npud::onnx
