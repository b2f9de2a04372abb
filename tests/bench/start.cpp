// Times start-up, model loading and the first job. docs/performance.md has the method.

#include <unistd.h>

#include <format>

#include "tests/bench/measure.h"
#include "tests/support/program.h"
#include "tests/support/reference.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

// Returns the microseconds from a command's start until it prints something.
double TimeToResult(const Words& command) {
  // The daemon needs time to clean up after the previous command.
  std::this_thread::sleep_for(100ms);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
  const Descriptor output(ends[0]);
  const Descriptor ours(dup(STDOUT_FILENO));
  dup2(Descriptor(ends[1]).get(), STDOUT_FILENO);
  const Time start = Clock::now();
  Child child(command);
  dup2(ours.get(), STDOUT_FILENO);
  char first = 0;
  if (read(output.get(), &first, 1) != 1) throw std::runtime_error(command[0] + " failed");
  const double time = Microseconds(Clock::now() - start);
  MustSucceed(std::move(child));
  return time;
}

void Loading(const std::string& name, const Daemon& daemon) {
  const std::string bytes = ModelBytes(name);
  const auto load = [&](std::string_view state) {
    T_TY_ModelDesc description{};
    TY_NPU_MODEL_HANDLE model = nullptr;
    PrintFigure(std::format("{}, loading it {}", name, state),
                TimeOf([&] {
                  Must(TY_NPU_CreateModel(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr,
                                          nullptr, &description, &model));
                }) / 1e3,
                "ms");
    return model;
  };
  const int others = daemon.Status().models_size();
  Must(TY_NPU_ReleaseModel(load("when it is new")));
  Eventually([&] { return daemon.Status().models_size() == others; });
  load("from the cache");
  load("while it is loaded");
  std::optional<Reference> reference;
  PrintFigure(name + ", loading it in process", TimeOf([&] { reference.emplace(name); }) / 1e3,
              "ms");

  const Call call = Program(name).NewCall();
  PrintFigure(name + ", the first urgent job", TimeOf([&] { Must(call.Forward(1)); }) / 1e3, "ms");
  PrintFigure(name + ", the first run in process", TimeOf([&] { reference->Run(); }) / 1e3, "ms");
}

void SecondClient(const std::string& name) {
  constexpr std::array kWays = {"mapped", "heap", "block"};
  Samples alone;
  Samples by_npuctl;
  std::array<Samples, kWays.size()> ours;
  std::fflush(stdout);
  for (int round = 0; round < 9; ++round) {
    alone.Add(TimeToResult({BuiltFile("bin/first_result_alone"), ModelPath(name)}));
    for (size_t i = 0; i < kWays.size(); ++i)
      ours.at(i).Add(TimeToResult({BuiltFile("bin/first_result"), kWays.at(i), ModelPath(name)}));
    by_npuctl.Add(TimeToResult({BuiltFile("bin/npuctl"), "status"}));
  }
  PrintLatency("npuctl status", by_npuctl);
  PrintLatency(name + ", start to result with its own engine", alone);
  for (size_t i = 0; i < kWays.size(); ++i) {
    PrintResult(std::format("That over a second client's {:.1f} ms, file: {}",
                            ours.at(i).p50() / 1e3, kWays.at(i)),
                alone.p50() / ours.at(i).p50(), "x", "must: 2");
  }
}

void Run() {
  std::optional<Daemon> daemon;
  PrintFigure("Starting the daemon", TimeOf([&] { daemon.emplace(); }) / 1e3, "ms");
  Must(TY_NPU_SysInit());
  for (const char* name : {"mlp", "resnet50"}) {
    Loading(name, *daemon);
    SecondClient(name);
  }
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
