// npud-worker runs the engine for the daemon, in a sandbox. docs/architecture.md describes its
// roles.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <print>

#include "runtime/worker/server.h"

int main(int argc, char** argv) try {
  // The parent's id shows whether it had died before this process could ask to die with it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (argc != 2 || std::to_string(getppid()) != argv[1])
    throw std::invalid_argument("only npud runs this program");
  // A core dump would hold clients' data. If memory runs out, a worker should go before the daemon.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  using npud::worker::Mailbox;
  Mailbox mailbox(Mailbox::kWorker, npud::Descriptor(npud::worker::kSocketDescriptor),
                  npud::Descriptor(npud::worker::kMemoryDescriptor));
  npud::worker::Serve(std::move(mailbox));
  // The engine's own destructors are slow, and free nothing that the kernel will not.
  _exit(0);
} catch (const std::exception& exception) {
  std::println(stderr, "npud-worker: {}", exception.what());
  return 1;
}
