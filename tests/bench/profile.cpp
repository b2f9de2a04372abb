// Measures how well a profile adds up, and what the diagnostics cost.

#include "tests/bench/measure.h"
#include "tests/support/program.h"

namespace npud::bench {
namespace {

using namespace testing;

void Network(const std::string& name) {
  const Program profiled(name);
  const Call call = profiled.NewCall();
  const Call plain = Program(name).NewCall();
  int32_t count = 0;
  PrintFigure(name + ", first TY_NPU_GetOpNum",
              TimeOf([&] { Must(TY_NPU_GetOpNum(profiled.model, &count)); }) / 1e3, "ms");
  std::vector<T_TY_OpProfileInfo> profile(count);
  Must(TY_NPU_SetProfileOn(profiled.model));
  Samples unprofiled;
  Samples sums;
  Samples costs;
  for (int round = 0; round < 25; ++round) {
    Must(plain.Forward());
    unprofiled.Add(TimeOf([&] { Must(plain.Forward()); }));
    costs.Add(TimeOf([&] { Must(call.Forward()); }));
    Must(TY_NPU_GetProfileInfo(call.task, count, &count, profile.data()));
    double sum = 0;
    for (const T_TY_OpProfileInfo& each : profile) sum += each.profile.executeTime * 1e3;
    sums.Add(sum);
  }
  PrintLatency(name + ", unprofiled run", unprofiled);
  PrintLatency(name + ", profiled run", costs);
  PrintResult("Sum of the operators over the unprofiled run", sums.p50() / unprofiled.p50(), "x",
              "must: 0.8 to 1.2");

  std::vector<T_TY_OpDesc> operators(count);
  Must(TY_NPU_GetOpListInfo(profiled.model, count, operators.data()));
  const T_TY_OpDesc& middle = operators[count / 2];
  T_TY_OpDumpInfo dump{.typeMask = 2};
  std::copy_n(middle.name, sizeof dump.name, dump.name);
  dump.outputs[0] = Allocate(BytesOf(middle.outputDesc[0].tensor));
  Must(TY_NPU_SetDumpOp(plain.task, 1, &dump));
  PrintLatency(name + ", run that dumps one operator's output",
               Compare({[&] { Must(plain.Forward()); }}, 1, std::chrono::seconds(1))[0]);
}

void Run() {
  const Daemon daemon;
  Must(TY_NPU_SysInit());
  Network("mobilenet_v2");
  Network("resnet50");
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
