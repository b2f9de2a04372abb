// Measures how well clients share one device. docs/performance.md has the method.

#include <unistd.h>

#include <condition_variable>
#include <format>
#include <fstream>
#include <mutex>
#include <print>
#include <thread>

#include "tests/bench/crowd.h"
#include "tests/support/program.h"
#include "tests/support/reference.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

constexpr Duration kFrame = 33'333us;
constexpr const char* kLarge = "resnet50";
constexpr const char* kSmall = "mobilenet_v2";

std::function<Role::Job()> ThroughNpud(const std::string& model, uint32_t priority = 0) {
  return [=] {
    Must(TY_NPU_SysInit());
    Call call = Program(model).NewCall();
    FillRandomly(View(call.in()));
    return [=] { Must(call.Forward(priority)); };
  };
}

// Reads the model's file into a block and keeps the block, as the vendor's samples do.
Role::Job ThroughNpudFromBlock() {
  Must(TY_NPU_SysInit());
  T_TY_MemSegmentInfo file{1};
  const T_TY_Mem block = file.memInfo[0].mem =
      Allocate(std::filesystem::file_size(ModelPath(kLarge)));
  std::ifstream(ModelPath(kLarge)).read(View<char>(block).data(), block.size);
  const Program program(file);
  return [call = program.NewCall()] { Must(call.Forward()); };
}

std::function<Role::Job()> InProcess(const std::string& model, Reference::Options options = {}) {
  return [=] {
    const auto reference = std::make_shared<Reference>(model, options);
    FillRandomly(reference->floats());
    return [reference] { reference->Run(); };
  };
}

// This baseline has one owner that runs a job at a time on all cores, urgent ones first. The normal
// jobs come from a thread of the urgent client's own process, so it pays nothing to communicate.
Role::Job ThroughPriorityQueue() {
  struct Owner {
    std::mutex mutex;
    std::condition_variable turn;
    bool urgent_waiting = false;
    bool busy = false;

    void Run(const Role::Job& job, bool urgent) {
      std::unique_lock lock(mutex);
      urgent_waiting = urgent_waiting || urgent;
      turn.wait(lock, [&] { return !busy && (urgent || !urgent_waiting); });
      urgent_waiting = false;
      busy = true;
      lock.unlock();
      job();
      lock.lock();
      busy = false;
      turn.notify_all();
    }
  };
  const auto owner = std::make_shared<Owner>();
  std::thread([owner, job = InProcess(kLarge, {.stop_spinning = true})()] {
    for (;;) owner->Run(job, false);
  }).detach();
  return [owner, job = InProcess(kSmall, {.stop_spinning = true})()] { owner->Run(job, true); };
}

struct Case {
  std::string name;
  std::vector<Role> roles;
  const Daemon* daemon = nullptr;
  Tally tally{};  // Rates are averaged over the rounds, and latencies are pooled.
};

// Takes the cases in turns, so that drift in the machine's speed affects all alike.
void MeasureAll(std::vector<Case>& cases, int rounds, Duration span) {
  for (int round = 0; round < rounds; ++round) {
    for (Case& each : cases) {
      const Tally tally = Measure(each.roles, span, each.daemon);
      each.tally.jobs_per_second.resize(each.roles.size());
      for (size_t i = 0; i < each.roles.size(); ++i)
        each.tally.jobs_per_second[i] += tally.jobs_per_second[i] / rounds;
      for (const double latency : tally.paced.values()) each.tally.paced.Add(latency);
      each.tally.memory_mib += tally.memory_mib / rounds;
    }
  }
}

void Preemption(const Daemon& daemon) {
  const Daemon unprivileged(
      "", geteuid() == 0 ? Words{"setpriv", "--bounding-set=-sys_nice"} : Words{});
  const auto at = [](const Daemon& which, Role role) {
    role.prepare = [address = which.address(), prepare = role.prepare] {
      setenv("NPUD_ADDRESS", address.c_str(), 1);
      return prepare();
    };
    return role;
  };
  const Role urgent{ThroughNpud(kSmall, 1), 1, 1, kFrame};
  const Role load{ThroughNpud(kLarge), 3};
  std::vector<Case> cases = {
      {"npud", {at(daemon, urgent), at(daemon, load)}},
      {"npud, otherwise idle", {at(daemon, urgent)}},
      {"priority queue without preemption", {{ThroughPriorityQueue, 1, 1, kFrame}}},
      {"separate processes", {{InProcess(kSmall), 1, 1, kFrame}, {InProcess(kLarge), 3}}},
      {"npud with partial preemption", {at(unprivileged, urgent), at(unprivileged, load)}},
      {"", {at(daemon, load)}},
  };
  MeasureAll(cases, 4, 5s);
  setenv("NPUD_ADDRESS", daemon.address().c_str(), 1);

  if (!daemon.Status().full_preemption())
    std::println("  Preemption is partial here: see npuctl status.");
  std::ofstream table("urgent-latency.csv");
  for (const Case& each : cases) {
    if (!each.name.empty()) PrintLatency("Urgent MobileNetV2: " + each.name, each.tally.paced);
    if (each.roles.size() == 2)
      PrintFigure("  ResNet-50 meanwhile", each.tally.jobs_per_second[1], "a second");
    for (const double latency : each.tally.paced.values())
      table << '"' << each.name << "\"," << latency << '\n';
  }
  const Tally& ours = cases[0].tally;
  const double alone = cases[5].tally.jobs_per_second[0];
  PrintFigure("ResNet-50 alone", alone, "a second");
  PrintResult("p99: priority queue over npud", cases[2].tally.paced.p99() / ours.paced.p99(), "x",
              "must: 3, aim: 5");
  PrintResult("p99: separate processes over npud", cases[3].tally.paced.p99() / ours.paced.p99(),
              "x", "must: 2, aim: 3");
  PrintResult("p50: npud over npud otherwise idle", ours.paced.p50() / cases[1].tally.paced.p50(),
              "x", "must: at most 1.25, aim: 1.05");
  PrintResult("ResNet-50 meanwhile, of ResNet-50 alone", 100 * ours.jobs_per_second[1] / alone, "%",
              "must: 70, aim: 85");
}

void Loading(const Daemon& daemon) {
  const Role loader{[] {
    return [] {
      Must(TY_NPU_SysInit());
      const Program loaded(kLarge);
      Must(TY_NPU_SysExit());
    };
  }};
  for (const uint32_t priority : {0, 1}) {
    const Tally tally =
        Measure({{ThroughNpud(kSmall, priority), 1, 1, kFrame}, loader}, 6s, &daemon);
    PrintLatency(std::format("MobileNetV2 at priority {} while ResNet-50 keeps loading", priority),
                 tally.paced);
  }
}

void EightClients() {
  for (const std::string model : {kLarge, kSmall}) {
    const Daemon daemon;
    std::vector<Case> cases = {
        {"npud", {{ThroughNpud(model), 8}}, &daemon},
        {"processes with default settings", {{InProcess(model), 8}}},
        {"processes with one thread each", {{InProcess(model, {.threads = 1}), 8}}},
    };
    MeasureAll(cases, 3, 4s);
    for (const Case& each : cases) {
      PrintFigure(std::format("8 x {}: {}", model, each.name), each.tally.jobs_per_second[0],
                  std::format("a second, {:.0f} MiB", each.tally.memory_mib));
    }
    const Tally& ours = cases[0].tally;
    PrintResult("Throughput over default processes",
                ours.jobs_per_second[0] / cases[1].tally.jobs_per_second[0], "x",
                "must: 1.9, aim: 2.3");
    PrintResult("Throughput over one-thread processes",
                ours.jobs_per_second[0] / cases[2].tally.jobs_per_second[0], "x",
                "must: 0.97, aim: 1.1");
    const double theirs = std::min(cases[1].tally.memory_mib, cases[2].tally.memory_mib);
    PrintResult("Memory of the processes over npud's", theirs / ours.memory_mib, "x",
                model == kLarge ? "must: 8, aim: 12" : "must: 4, aim: 6");
    if (model != kLarge) continue;
    const double with_blocks = Measure({{ThroughNpudFromBlock, 8}}, 1s, &daemon).memory_mib;
    PrintFigure("8 x resnet50: npud, each keeping the file in a block", with_blocks, "MiB");
  }
}

void Fairness(const Daemon& daemon) {
  for (const auto& [large, small] : {std::pair(1, 1), {4, 1}, {1, 4}, {4, 4}}) {
    const Tally tally =
        Measure({{ThroughNpud(kLarge), 1, large}, {ThroughNpud(kSmall), 1, small}}, 5s, &daemon);
    PrintResult(std::format("Share of ResNet-50 x{} threads beside MobileNetV2 x{}", large, small),
                100 * tally.device_seconds[0] / (tally.device_seconds[0] + tally.device_seconds[1]),
                "%", "must: 40 to 60, aim: 48 to 52");
    PrintFigure("  their jobs", tally.jobs_per_second[0],
                std::format("and {:.1f} a second", tally.jobs_per_second[1]));
  }
}

void ManyClients(const Daemon& daemon) {
  for (const std::string model : {kSmall, "mlp"}) {
    std::vector<Case> cases = {{"8", {{ThroughNpud(model), 8}}, &daemon},
                               {"256", {{ThroughNpud(model), 256}}, &daemon}};
    MeasureAll(cases, 2, 4s);
    for (const Case& each : cases)
      PrintFigure(each.name + " x " + model, each.tally.jobs_per_second[0], "a second");
    PrintResult("Throughput of 256 clients over 8",
                cases[1].tally.jobs_per_second[0] / cases[0].tally.jobs_per_second[0], "x",
                "must: 0.9, aim: 1");
  }
}

void UrgentFlood(const Daemon& daemon) {
  const Role normal{ThroughNpud(kSmall), 4};
  const double alone = Measure({normal}, 3s, &daemon).jobs_per_second[0];
  for (const std::string model : {kSmall, "mlp"}) {
    const double beside =
        Measure({normal, {ThroughNpud(model, 1), 4}}, 5s, &daemon).jobs_per_second[0];
    PrintResult("Normal throughput left by a flood of urgent " + model, 100 * beside / alone, "%",
                "must: 5");
  }
}

void Run(std::string_view only) {
  const auto wanted = [&](std::string_view part) { return only.empty() || part == only; };
  if (wanted("eight")) EightClients();
  const Daemon daemon;
  if (wanted("preemption")) Preemption(daemon);
  if (wanted("loading")) Loading(daemon);
  if (wanted("fairness")) Fairness(daemon);
  if (wanted("many")) ManyClients(daemon);
  if (wanted("flood")) UrgentFlood(daemon);
}

}  // namespace
}  // namespace npud::bench

// Given a part's name, runs only that part.
int main(int argc, char** argv) {
  return npud::bench::Main([&] { npud::bench::Run(argc > 1 ? argv[1] : ""); });
}
