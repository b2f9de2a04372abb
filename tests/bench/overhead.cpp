// Measures what a call through npud costs. docs/performance.md has the method.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <thread>

#include "runtime/scheduler/job.h"
#include "tests/bench/grpc.h"
#include "tests/bench/measure.h"
#include "tests/support/process.h"
#include "tests/support/program.h"
#include "tests/support/reference.h"
#include "tests/support/relay.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

void Idle(const Daemon& daemon) {
  constexpr int kClients = 10;
  std::vector<Child> clients;
  clients.reserve(kClients);
  for (int i = 0; i < kClients; ++i) {
    clients.emplace_back([] {
      Must(Program("mobilenet_v2").NewCall().Forward());
      pause();
    });
  }
  const auto all_ran = [&] {
    const auto status = daemon.Status();
    return std::ranges::count_if(status.clients(), [](auto& c) { return c.usage().jobs() == 1; }) ==
           kClients;
  };
  if (!Eventually(all_ran)) throw std::runtime_error("the idle clients did not start");
  const double before = CpuSeconds(daemon.pid());
  const double seconds = TimeOf([] { std::this_thread::sleep_for(5s); }) / 1e6;
  PrintResult("Idle daemon with ten idle clients, of one core",
              100 * (CpuSeconds(daemon.pid()) - before) / seconds, "%", "must: under 0.5");
}

void SmallModel(const Daemon& daemon, const std::string& echo_address) {
  const auto echo = EchoCall(echo_address, 256);
  const auto forward = ForwardCall(daemon.address(), "mlp");

  const Program program("mlp");
  const Call call = program.NewCall();
  Call heap = call;
  std::array<float, 74> floats{};
  heap.in() = OnHeap(floats.data(), 256);
  heap.out() = OnHeap(&floats[64], 40);
  Reference reference("mlp");

  const auto samples = Compare({echo, [&] { Must(call.Forward()); }, [&] { Must(heap.Forward()); },
                                forward, [&] { reference.Run(); }, [] { LoadNow(); }},
                               8, 150ms);
  PrintLatency("Bare gRPC echo of 256 B", samples[0]);
  PrintLatency("MLP, TY_NPU_Forward", samples[1]);
  PrintLatency("MLP, TY_NPU_Forward on heap memory", samples[2]);
  PrintLatency("MLP, npud's gRPC Forward", samples[3]);
  PrintLatency("MLP, in process", samples[4]);
  PrintLatency("TY_NPU_QueryLoad", samples[5]);
  PrintResult("Echo over TY_NPU_Forward", samples[0].p50() / samples[1].p50(), "x",
              "must: 8, aim: 15");

  Samples paced;
  Samples paced_echo;
  for (int i = 0; i < 100; ++i) {
    std::this_thread::sleep_for(16ms);
    paced.Add(TimeOf([&] { Must(call.Forward()); }));
    std::this_thread::sleep_for(17ms);
    paced_echo.Add(TimeOf(echo));
  }
  PrintLatency("At 30 Hz: bare gRPC echo", paced_echo);
  PrintLatency("At 30 Hz: MLP, TY_NPU_Forward", paced);

  constexpr int kJobs = 200'000;
  std::vector<Call> in_flight(16);
  for (Call& each : in_flight) Must((each = program.NewCall()).Start());
  const double time = TimeOf([&] {
    for (int i = 0; i < kJobs; ++i) {
      Call& oldest = in_flight[i % in_flight.size()];
      Must(oldest.Wait());
      Must(oldest.Start());
    }
  });
  for (const Call& each : in_flight) Must(each.Wait());
  PrintResult("MLP, 16 asynchronous jobs in flight, a second", kJobs / time * 1e3, "k",
              std::format("must: {:.0f}k", std::min(200.0, 500 / samples[4].p50())));
}

void Network(const std::string& name) {
  Call call = Program(name).NewCall();
  Reference reference(name);
  FillRandomly(View(call.in()));
  FillRandomly(reference.floats());
  const auto samples =
      Compare({[&] { reference.Run(); }, [&] { Must(call.Forward()); }}, 16, 500ms);
  PrintLatency(name + ", in process", samples[0]);
  PrintLatency(name + ", TY_NPU_Forward", samples[1]);
  PrintResult(name + ", npud over in process", samples[1].p50() / samples[0].p50(), "x",
              "must: at most 1.05");
}

// These models read one element, so what grows with the tensor is the cost of passing it.
void TensorSizes(const std::string& type) {
  constexpr std::array kSizes = {"256B", "1MB", "32MB"};
  std::vector<std::function<void()>> actions;
  for (const char* size : kSizes) {
    const std::string name = std::format("first_{}_{}", size, type);
    actions.emplace_back([reference = std::make_shared<Reference>(name)] { reference->Run(); });
    actions.emplace_back([call = Program(name).NewCall()] { Must(call.Forward()); });
  }
  const auto samples = Compare(actions, 12, 30ms);
  std::vector<double> added;
  for (size_t i = 0; i < kSizes.size(); ++i) {
    const Samples& ours = samples[2 * i + 1];
    added.push_back(ours.p50() - samples[2 * i].p50());
    PrintLatency(std::format("{} input of {}, TY_NPU_Forward (adds {:.2f} us)", type, kSizes.at(i),
                             added.back()),
                 ours);
  }
  PrintResult(type + ", cost added at 32 MB over that at 256 B", added.back() / added.front(), "x",
              "must: no growth");
}

// The baseline makes shared memory, touches it and gives it back, within one process.
void Blocks() {
  for (const size_t size : {size_t{4} << 10U, size_t{4} << 20U}) {
    const auto samples = Compare({[&] { Must(FH_SYS_VmmFreeOne64(Allocate(size).phyAddr)); },
                                  [&] {
                                    const Mapping own(CreateMemoryFile("own", size).get(), size,
                                                      PROT_READ | PROT_WRITE, MAP_POPULATE);
                                  }},
                                 2, 200ms);
    PrintLatency(std::format("Allocate and free {} KiB", size >> 10U), samples[0]);
    PrintLatency("The same shared memory within one process", samples[1]);
  }
}

// The daemon always keeps its statistics, so their cost is timed separately.
void Watching(const Daemon& daemon) {
  const Call call = Program("mlp").NewCall();
  const Child top(
      Words{"sh", "-c", R"(exec "$0" top --interval 0.1 >/dev/null)", BuiltFile("bin/npuctl")});
  const Child scraper([&] {
    const Descriptor socket = ConnectOnLoopback(daemon.Status().http_listeners(0));
    for (std::array<char, 65536> answer{};; std::this_thread::sleep_for(100ms)) {
      WriteAll(socket.get(),
               std::as_bytes(std::span(std::string_view("GET /metrics HTTP/1.1\r\n\r\n"))),
               "scrape");
      if (read(socket.get(), answer.data(), answer.size()) <= 0) throw SystemError("scrape");
    }
  });
  std::array<Samples, 2> means;
  for (int round = 0; round < 40; ++round) {
    constexpr int kJobs = 60'000;
    for (const Child* watcher : {&top, &scraper})
      watcher->Signal(round % 2 == 0 ? SIGCONT : SIGSTOP);
    means.at(round % 2).Add(TimeOf([&] {
                              for (int i = 0; i < kJobs; ++i) Must(call.Forward());
                            }) /
                            kJobs);
  }
  PrintResult("MLP under top and a scraper at 10 Hz each, time added",
              100 * (means[0].p50() / means[1].p50() - 1), "%", "must: under 3");

  constexpr int kRecords = 1'000'000;
  JobStats job_stats(1);
  Job job;
  job.account = std::make_shared<ClientAccount>();
  job.account->stats = job_stats.Open("user", "name");
  job.expected = 2us;
  const double recording = TimeOf([&] {
    for (int i = 0; i < kRecords; ++i) {
      job.entered = job.started += 4us;
      job_stats.Started(job);
      job_stats.Ended(job, job.started + 2us, 2us, false);
    }
  });
  PrintResult("Recording a job for them, of the MLP's call",
              100 * recording / kRecords / means[1].p50(), "%", "must: under 3");
}

void Run() {
  const Daemon daemon("http = '127.0.0.1:0'");
  const std::string echo_address = daemon.address("echo.sock");
  const Child echo([&] { ServeEcho(echo_address); });
  Must(TY_NPU_SysInit());
  SmallModel(daemon, echo_address);
  Network("mobilenet_v2");
  Network("resnet50");
  TensorSizes("f32");
  TensorSizes("u8");
  Blocks();
  Watching(daemon);
  Idle(daemon);
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
