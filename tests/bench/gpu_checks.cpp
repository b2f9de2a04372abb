#include "tests/bench/gpu_checks.h"

#include <cmath>
#include <format>
#include <print>

#include "tests/bench/measure.h"
#include "tests/support/matrices.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

void Expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

// Device 1 is the CPU.
std::vector<float> OnTheCpu(Call& call) {
  Must(TY_NPU_Forward(call.task, E_TY_NPU_ID_1, std::ssize(call.inputs), call.inputs.data(),
                      std::ssize(call.outputs), call.outputs.data()));
  return Values(call.out());
}

// Compares the GPU with the CPU on fresh inputs, for long enough that runs are recorded and
// replayed side by side.
void MatchesTheCpu(const Program& program, size_t items = 1) {
  std::vector<Call> calls(6);
  for (Call& call : calls) call = program.NewCall(items);
  unsigned seed = 0;
  for (const Time end = Clock::now() + 3s; Clock::now() < end || seed < 4 * calls.size();) {
    for (Call& call : calls) FillRandomly(View(call.in()), ++seed);
    for (size_t i = 0; i < calls.size(); ++i) Must(calls[i].Start(i % 3 == 0 ? 1 : 0));
    for (Call& call : calls) {
      Must(call.Wait());
      const std::vector<float> ours = Values(call.out());
      const std::vector<float> expected = OnTheCpu(call);
      float largest = 0;
      for (const float value : expected) largest = std::max(largest, std::abs(value));
      for (size_t i = 0; i < ours.size(); ++i)
        Expect(std::abs(ours[i] - expected[i]) <= 5e-5F * largest,
               std::format("{} for {}", ours[i], expected[i]));
    }
  }
}

void MultipliesExactly() {
  for (const auto& [m, n, k] :
       {std::array{1U, 1U, 1U}, {1, 10000, 768}, {333, 517, 201}, {1024, 1024, 1024}}) {
    Matrices each(m, n, k);
    Must(each.Multiply());
    const std::vector<int32_t> ours = Values<int32_t>(each.c.mem);
    Must(TY_NPU_MatMul(each.handle, E_TY_NPU_ID_1, &each.a, &each.b, &each.c, nullptr, 1));
    Expect(ours == Values<int32_t>(each.c.mem), std::format("{}x{}x{} differs", m, n, k));
  }
}

void NeverRepeatsRandomNumbers() {
  Call call = Program("noise").NewCall();
  for (const Time end = Clock::now() + 1s; Clock::now() < end;) {
    const std::vector<float> before = Values(call.out());
    Must(call.Forward());
    Expect(Values(call.out()) != before, "two runs drew the same");
  }
}

void FailsOnlyTheJobPastTheBudget() {
  Expect(Program("gigabyte").NewCall().Forward() != 0, "it ran");
  Expect(std::string_view(npud_last_error()).contains("budget"), npud_last_error());
  MatchesTheCpu(Program("mlp"));
}

}  // namespace

bool CheckGpu(const std::string& config) {
  bool passed = true;
  const auto check = [&](const char* name, const std::function<void()>& body) {
    const bool right = Child([&] {
                         Must(TY_NPU_SysInit());
                         body();
                       }).Wait() == 0;
    std::println("  {:<58} {}", name, right ? "passed" : "FAILED");
    std::fflush(stdout);
    passed = passed && right;
  };
  {
    const Daemon daemon(config + "device = ['cuda', 'cpu']");
    for (const char* name : {"mlp", "renamed_batch", "determinant", "mobilenet_v2", "resnet50"})
      check(name, [=] { MatchesTheCpu(Program(name)); });
    check("mobilenet_v2, batch 3", [] { MatchesTheCpu(Program("mobilenet_v2", 3), 3); });
    check("mobilenet_v2, merged",
          [] { MatchesTheCpu(Packed("mobilenet_v2", {"--max-batch", "4", "--merge"})); });
    check("MatMul", MultipliesExactly);
    check("random numbers", NeverRepeatsRandomNumbers);
    check("a fallback shows in the status", [&] {
      const Program program("determinant");
      Expect(daemon.Status().DebugString().contains("\"Det\""), daemon.Status().DebugString());
    });
    check("released models leave no memory", [&] {
      constexpr uint64_t kKeptForMatMul = 64U << 20U;
      Expect(Eventually(
                 [&] { return daemon.Status().devices(0).memory_used_bytes() < kKeptForMatMul; }),
             "some is left");
    });
  }
  const Daemon small(config + "device = ['cuda,memory=256M', 'cpu']");
  check("the memory budget", FailsOnlyTheJobPastTheBudget);
  return passed;
}

}  // namespace npud::bench
