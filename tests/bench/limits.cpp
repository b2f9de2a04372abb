// Measures whether time and memory grow in proportion below the limits, and what a restart costs.
// docs/performance.md has the method.

#include <csignal>
#include <format>
#include <list>
#include <print>

#include "tests/bench/measure.h"
#include "tests/support/program.h"
#include "tests/support/raw_client.h"

namespace npud::bench {
namespace {

using namespace testing;

// `add` makes one more of something in the daemon.
void Grow(std::string_view what, int usual, const Daemon& daemon,
          const std::function<void(int)>& add) {
  Call call = Program("mlp").NewCall();
  add(0);
  const double heap_at_start = Footprint(daemon.pid()).heap_mib;
  int count = 1;
  Samples each;
  for (const int goal : {usual, 10 * usual}) {
    for (; count <= goal; ++count) each.Add(TimeOf([&] { add(count); }));
    const double kib = (Footprint(daemon.pid()).heap_mib - heap_at_start) * 1024 / goal;
    const Samples job =
        Compare({[&] { Must(call.Forward()); }}, 2, std::chrono::milliseconds(200))[0];
    std::print(
        "  {:>5} {:<8} each {:>9.1f} us and {:>7.2f} KiB of the daemon's heap; a job {:>6.2f} us\n",
        goal, what, std::exchange(each, {}).p50(), kib, job.p50());
  }
}

void WithDaemon(const std::function<void(Daemon&)>& body) {
  Daemon daemon("max-clients = 16000");  // This lets the one process have a thousand clients.
  Must(TY_NPU_SysInit());
  body(daemon);
  Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
}

void Run() {
  WithDaemon([](const Daemon& daemon) {
    std::list<RawClient> clients;
    Grow("clients", 50, daemon, [&](int) {
      if (!clients.emplace_back(daemon.address()).Greet().has_welcome())
        throw std::runtime_error("refused");
      clients.back().descriptors.clear();
    });
  });
  WithDaemon([](Daemon& daemon) {
    Grow("blocks", 500, daemon, [](int) { Allocate(4096); });
    daemon.Restart(SIGKILL);
    PrintFigure("First call after a restart, with those blocks", TimeOf(LoadNow) / 1000, "ms");
  });
  WithDaemon([](const Daemon& daemon) {
    const PrivateFolder folder;
    Grow("models", 20, daemon, [&](int i) {
      // Field 6 is the model's description, which makes each a model of its own.
      WriteFile(folder.path() / "m.onnx", std::format("{}\x32\x04{:04}", ModelBytes("mlp"), i));
      const Program program(folder.path() / "m");
    });
  });
  WithDaemon([](Daemon& daemon) {
    const Call call = Program("resnet50").NewCall();
    daemon.Restart(SIGKILL);
    PrintFigure("First ResNet-50 job after a restart", TimeOf([&] { Must(call.Forward()); }) / 1000,
                "ms");
  });
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
