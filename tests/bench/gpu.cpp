// Checks the `cuda` device, and then times it. Its argument is the GPU build of ONNX Runtime.
// docs/performance.md has the method.

#include <format>

#include "tests/bench/crowd.h"
#include "tests/bench/gpu_checks.h"
#include "tests/support/program.h"
#include "tests/support/reference.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;
using Prepare = std::function<Role::Job()>;

constexpr Duration kSpan = 3s;
constexpr const char* kLarge = "resnet50";
constexpr const char* kSmall = "mobilenet_v2";

// Runs long enough for the kernels to be chosen, and the graphs recorded.
Role::Job Warmed(const Role::Job& job) {
  job();
  for (const Time end = Clock::now() + 4s; Clock::now() < end;) job();
  return job;
}

Prepare ThroughNpud(const std::string& model, int32_t batch = 1, uint32_t priority = 0,
                    bool merge = false) {
  return [=] {
    Must(TY_NPU_SysInit());
    Call call = (merge ? Packed(model, {"--max-batch", "8", "--merge"}) : Program(model, batch))
                    .NewCall(batch);
    FillRandomly(View(call.in()));
    return Warmed([=] { Must(call.Forward(priority)); });
  };
}

double GpuMib() {
  const std::unique_ptr<FILE, int (*)(FILE*)> answer(
      // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): The command is fixed.
      popen("nvidia-smi -i 0 --query-gpu=memory.used --format=csv,noheader,nounits", "r"), pclose);
  std::array<char, 32> line{};
  if (!answer || std::fgets(line.data(), line.size(), answer.get()) == nullptr)
    throw std::runtime_error("nvidia-smi does not answer");
  return std::stod(line.data());
}

class Benchmark {
 public:
  explicit Benchmark(const char* engine)
      : engine_(engine), config_(std::format("onnxruntime = '{}'\n", engine)) {}

  void Run() {
    if (!CheckGpu(config_)) throw std::runtime_error("the cuda device is not right");
    idle_mib_ = GpuMib();
    for (const char* model : {kSmall, kLarge}) Alone(model);
    Urgent();
    for (const char* model : {kSmall, kLarge}) Crowd(model);
  }

 private:
  struct Result : Tally {
    double gpu_mib = 0;
  };

  Prepare InProcess(const std::string& model, int64_t batch = 1) const {
    return [=, this] {
      const auto reference = std::make_shared<Reference>(
          model, Reference::Options{.batch = batch, .cuda_engine = engine_});
      FillRandomly(reference->floats());
      return Warmed([reference] { reference->Run(); });
    };
  }

  // Only one side of a comparison has the GPU at a time.
  Result Take(const std::vector<Role>& roles, bool with_daemon, Duration span = kSpan) const {
    std::optional<Daemon> daemon;
    if (with_daemon) daemon.emplace(config_ + "device = 'cuda'");
    double mib = 0;
    Tally tally = Measure(roles, span, nullptr, [&] { mib = GpuMib() - idle_mib_; });
    return {std::move(tally), mib};
  }

  void Alone(const std::string& model) const {
    const double ours = 1e6 / Take({{ThroughNpud(model)}}, true).jobs_per_second[0];
    const double theirs = 1e6 / Take({{InProcess(model)}}, false).jobs_per_second[0];
    PrintResult(std::format("{} alone: {:.0f} us, in process {:.0f} us", model, ours, theirs),
                theirs / ours, "x", "must: 1, aim: 2");
  }

  void Urgent() const {
    constexpr Duration kPeriod = 33'333us;
    const Result ours =
        Take({{ThroughNpud(kSmall, 1, 1), 1, 1, kPeriod}, {ThroughNpud(kLarge, 32), 3}}, true, 10s);
    const Result theirs =
        Take({{InProcess(kSmall), 1, 1, kPeriod}, {InProcess(kLarge, 32), 3}}, false, 10s);
    for (const auto& [name, result] : {std::pair("npud", &ours), {"separate processes", &theirs}}) {
      PrintLatency(std::format("Urgent MobileNetV2: {}", name), result->paced);
      PrintFigure("  batches of ResNet-50 meanwhile", result->jobs_per_second[1], "a second");
    }
    PrintResult("p99: separate processes over npud", theirs.paced.p99() / ours.paced.p99(), "x",
                "must: 2, aim: 4");
  }

  void Crowd(const std::string& model) const {
    const Result theirs = Take({{InProcess(model), 8}}, false);
    for (const bool merge : {false, true}) {
      const Result ours = Take({{ThroughNpud(model, 1, 0, merge), 8}}, true);
      PrintResult(
          std::format("8 x {}{}: {:.0f} a second, separate {:.0f}", model, merge ? ", merged" : "",
                      ours.jobs_per_second[0], theirs.jobs_per_second[0]),
          ours.jobs_per_second[0] / theirs.jobs_per_second[0], "x", "must: 2, aim: 4");
      PrintResult(
          std::format("  GPU memory: {:.0f} MiB, separate {:.0f}", ours.gpu_mib, theirs.gpu_mib),
          theirs.gpu_mib / ours.gpu_mib, "x", "must: 3, aim: 6");
    }
  }

  const char* engine_;
  std::string config_;
  double idle_mib_ = 0;
};

}  // namespace
}  // namespace npud::bench

int main(int argc, char** argv) {
  return npud::bench::Main([&] {
    if (argc != 2) throw std::invalid_argument("usage: bench_gpu LIBONNXRUNTIME.so");
    npud::bench::Benchmark(argv[1]).Run();
  });
}
