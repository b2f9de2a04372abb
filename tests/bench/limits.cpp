// Measures whether time and memory grow in proportion below the limits, and what a restart or a
// crash costs. docs/performance.md has the method.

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

// Field 6 is the model's description, which makes each number a model of its own.
Program NumberedMlp(int number) {
  const PrivateFolder folder;
  WriteFile(folder.path() / "m.onnx", std::format("{}\x32\x04{:04}", ModelBytes("mlp"), number));
  return Program(folder.path() / "m");
}

void IdleModels(const Daemon& daemon) {
  constexpr int kModels = 100;
  Must(NumberedMlp(0).NewCall().Forward());
  const double before = daemon.MemoryInMib();
  for (int i = 1; i <= kModels; ++i) Must(NumberedMlp(i).NewCall().Forward());
  PrintFigure("Memory for each small model that has just run",
              (daemon.MemoryInMib() - before) / kModels, "MiB");
  if (!Eventually([&] { return daemon.Workers("runner").empty(); }))
    throw std::runtime_error("idle workers stay");
  PrintResult("Memory for each idle small model", (daemon.MemoryInMib() - before) / kModels, "MiB",
              "must: at most 3, aim: 1");
}

void AfterACrash(const Daemon& daemon) {
  for (const char* model : {"mlp", "mobilenet_v2", "resnet50"}) {
    const Call call = Program(model).NewCall();
    const auto job = [&] { Must(call.Forward()); };
    Samples added;
    for (int round = 0; round < 9; ++round) {
      const double usual = Compare({job}, 1, std::chrono::milliseconds(500))[0].p50();
      for (const pid_t runner : daemon.Workers("runner")) kill(runner, SIGKILL);
      Eventually([&] { return daemon.Workers("runner").empty(); });
      added.Add(TimeOf(job) - usual);
    }
    PrintResult(std::format("Added to the next job after a worker's death: {}", model),
                added.p50() / 1000, "ms", "must: at most 50, aim: 5");
  }
}

void Run() {
  WithDaemon(IdleModels);
  WithDaemon(AfterACrash);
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
  WithDaemon([](const Daemon& daemon) { Grow("models", 20, daemon, NumberedMlp); });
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
