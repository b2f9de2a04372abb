// Measures what a call over the network costs. docs/performance.md has the method.

#include <format>

#include "proto/base/text.h"
#include "tests/bench/grpc.h"
#include "tests/bench/measure.h"
#include "tests/support/program.h"
#include "tests/support/reference.h"
#include "tests/support/relay.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

void Sizes(const fs::path& credentials) {
  const bool tls = !credentials.empty();
  const Daemon daemon(tls ? std::format("include = '{}/npud.toml'", credentials.native()) : "");
  const std::string echo_address = FreeLoopbackAddress();
  const Child echo([&] { ServeEcho(echo_address, credentials); });
  setenv("NPUD_ADDRESS", daemon.network_address().c_str(), 1);
  if (tls) setenv("NPUD_CREDENTIALS", (credentials / "clients/bench").c_str(), 1);
  Must(TY_NPU_SysInit());
  for (const size_t size : {256, 65536, 602112, 3145728}) {
    const std::string model = std::format("copy_{}", size);
    const Call call = Program(model).NewCall();
    Reference reference(model, {1, false});
    const auto samples = Compare(
        {EchoCall(echo_address, size, credentials), [&] { reference.Run(); },
         [&] { Must(call.Forward()); }, ForwardCall(daemon.network_address(), model, credentials)},
        6, 150ms);
    const std::string name = std::format("{} B each way, {}", size, tls ? "TLS" : "plain");
    const auto over_echo = [&](size_t i) {
      return (samples[i].p50() - samples[1].p50()) / samples[0].p50();
    };
    PrintLatency(name + ": bare gRPC echo", samples[0]);
    PrintLatency(name + ": the model in process", samples[1]);
    PrintLatency(name + ": TY_NPU_Forward", samples[2]);
    PrintLatency(name + ": gRPC Forward", samples[3]);
    PrintResult("TY_NPU_Forward, less the model, over the echo", over_echo(2), "x",
                "must: at most 1.2");
    PrintResult("gRPC Forward, less the model, over the echo", over_echo(3), "x",
                "must: at most 1.2");
  }
}

double JobsPerSecond(const Program& program, size_t in_flight) {
  std::vector<Call> calls(in_flight);
  for (Call& each : calls) Must((each = program.NewCall()).Start());
  const size_t jobs = 100 * in_flight;
  const double time = TimeOf([&] {
    for (size_t i = 0; i < jobs; ++i) {
      Must(calls[i % in_flight].Wait());
      Must(calls[i % in_flight].Start());
    }
  });
  for (const Call& each : calls) Must(each.Wait());
  return static_cast<double>(jobs) / time * 1e6;
}

void Delayed() {
  const Daemon daemon;
  const Relay relay(daemon.network_address(), 10ms);
  setenv("NPUD_ADDRESS", relay.address().c_str(), 1);
  Must(TY_NPU_SysInit());
  const Program program("mlp");
  const double one = JobsPerSecond(program, 1);
  const double many = JobsPerSecond(program, 16);
  PrintFigure("MLP, 20 ms round trip, one job in flight", one, "a second");
  PrintFigure("MLP, 20 ms round trip, 16 in flight", many, "a second");
  PrintResult("16 in flight over one", many / one, "x", "must: 12");
}

void Run() {
  const PrivateFolder folder;
  MustSucceed(
      Child(Words{"sh", "-c", R"("$0" credentials "$1" --host localhost --client bench >/dev/null)",
                  BuiltFile("bin/npuctl"), folder.path()}));
  // Each part runs in a process of its own, since a process cannot fork once gRPC runs in it.
  MustSucceed(Child([] { Sizes({}); }));
  MustSucceed(Child([&] { Sizes(folder.path()); }));
  MustSucceed(Child(Delayed));
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
