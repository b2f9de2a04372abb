// Tests the operator list, profiles and dumps.

#include <cstring>
#include <set>

#include "tests/support/fixture.h"

namespace npud::testing {
namespace {

using DiagnosticsTest = DaemonTest;

std::vector<T_TY_OpDesc> OperatorsOf(const Program& program) {
  int32_t count = 0;
  Must(TY_NPU_GetOpNum(program.model, &count));
  std::vector<T_TY_OpDesc> operators(count);
  Must(TY_NPU_GetOpListInfo(program.model, count, operators.data()));
  return operators;
}

std::vector<T_TY_OpProfileInfo> ProfileOf(const Call& call, int32_t room = 1000) {
  std::vector<T_TY_OpProfileInfo> profile(room);
  int32_t count = -1;
  Must(TY_NPU_GetProfileInfo(call.task, room, &count, profile.data()));
  profile.resize(count);
  return profile;
}

// Returns a dump request with buffers of exactly the sizes that the operator list gives.
T_TY_OpDumpInfo DumpOf(const T_TY_OpDesc& description, int32_t mask) {
  T_TY_OpDumpInfo dump{.typeMask = mask};
  std::memcpy(dump.name, description.name, sizeof dump.name);
  for (int i = 0; i < description.numInputs; ++i)
    dump.inputs[i] = Allocate(BytesOf(description.inputDesc[i].tensor));
  for (int i = 0; i < description.numOutputs; ++i)
    dump.outputs[i] = Allocate(BytesOf(description.outputDesc[i].tensor));
  if (description.weightInfo.reserved > 0) dump.weight = Allocate(description.weightInfo.reserved);
  if (description.quaInfo.reserved > 0) dump.quanti = Allocate(description.quaInfo.reserved);
  return dump;
}

// Returns the data of each record in a dump's buffer.
std::vector<T_TY_Mem> Records(const T_TY_Mem& mem) {
  std::vector<T_TY_Mem> records;
  for (uint64_t at = mem.virAddr; at < mem.virAddr + mem.size;) {
    const auto size = static_cast<uint32_t>(BytesOf(*reinterpret_cast<const T_TY_TensorDesc*>(at)));
    records.push_back({0, at + 184, size});
    at += 184 + (size + 7) / 8 * 8;
  }
  return records;
}

TEST_F(DiagnosticsTest, ListsFusedOperatorsWithTheirShapes) {
  const std::vector<T_TY_OpDesc> operators = OperatorsOf(Program("mlp"));
  ASSERT_EQ(operators.size(), 2);
  EXPECT_THAT(operators[0].name, ::testing::StartsWith("FusedGemm:"));
  EXPECT_EQ(operators[1].id, 1);
  ASSERT_EQ(std::pair(operators[1].numInputs, operators[1].numOutputs), std::pair(1, 1));
  EXPECT_THAT(Dims(operators[1].inputDesc[0]), ElementsAre(1, 64));
  EXPECT_THAT(Dims(operators[1].outputDesc[0]), ElementsAre(1, 10));

  std::set<std::string> names;
  for (const T_TY_OpDesc& each : OperatorsOf(Program("mobilenet_v2"))) {
    EXPECT_TRUE(names.insert(each.name).second);
    EXPECT_THAT(each.name, ::testing::Not(::testing::StartsWith("Clip")));
    EXPECT_THAT(Dims(each.outputDesc[0]),
                ::testing::AllOf(::testing::Not(ElementsAre()), Each(::testing::Gt(0))));
  }
  EXPECT_GT(names.size(), 52);
}

TEST_F(DiagnosticsTest, ProfilesTheLatestRunOfOneHandleOnly) {
  const Program program("mobilenet_v2");
  Call call = program.NewCall();
  Call other = Program("mobilenet_v2").NewCall();
  FillRandomly(View(call.in()));
  other.in() = call.in();
  ASSERT_EQ(TY_NPU_SetProfileOn(program.model), 0);
  EXPECT_TRUE(ProfileOf(call).empty());
  ASSERT_EQ(call.Forward() + other.Forward(), 0);
  EXPECT_THAT(Values(call.out()), Pointwise(FloatNear(1e-4F), Values(other.out())));
  EXPECT_TRUE(ProfileOf(other).empty());
  EXPECT_EQ(ProfileOf(call, 3).size(), 3);

  const auto operators = OperatorsOf(program);
  const auto profile = ProfileOf(call);
  ASSERT_EQ(profile.size(), operators.size());
  float total = 0;
  for (size_t i = 0; i < profile.size(); ++i) {
    const T_TY_Profile& figures = profile[i].profile;
    EXPECT_STREQ(profile[i].opName, operators[i].name);
    EXPECT_TRUE(figures.macUtilRate == -1 && figures.cycles == UINT64_MAX &&
                figures.memThroughput[7] == UINT64_MAX);
    total += figures.executeTime;
  }
  EXPECT_GT(total, 0);

  ASSERT_EQ(TY_NPU_SetProfileOff(program.model) + call.Forward(), 0);
  EXPECT_TRUE(ProfileOf(call).empty());
}

TEST_F(DiagnosticsTest, DumpsWhatTheMaskAsksOnEachRun) {
  const Program program("mlp");
  const auto operators = OperatorsOf(program);
  std::vector dumps = {DumpOf(operators[1], 0b1111), DumpOf(operators[0], 0b0010)};
  ASSERT_EQ(TY_NPU_SetDumpOp(program.task, 2, dumps.data()), 0);
  Call call = program.NewCall();
  for (const unsigned seed : {1, 2}) {
    FillRandomly(View(call.in()), seed);
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_EQ(Values(dumps[0].outputs[0]), Values(call.out()));
    EXPECT_EQ(Values(dumps[0].inputs[0]), Values(dumps[1].outputs[0]));
    EXPECT_THAT(Values(dumps[1].inputs[0]), Each(0));

    // This recomputes the last layer from the dump alone.
    const auto weights = Records(dumps[0].weight);
    ASSERT_EQ(weights.size(), 2);
    std::vector<float> again = Values(weights[1]);
    for (size_t i = 0; i < 640; ++i)
      again[i / 64] += View(weights[0])[i] * View(dumps[0].inputs[0])[i % 64];
    EXPECT_THAT(again, Pointwise(FloatNear(1e-4F), Values(call.out())));
  }
  ASSERT_EQ(TY_NPU_SetDumpOp(program.task, 0, nullptr), 0);
  FillRandomly(View(call.in()), 3);
  ASSERT_EQ(call.Forward(), 0);
  EXPECT_NE(Values(dumps[0].outputs[0]), Values(call.out()));
}

// Both convolutions copy their input, so every tensor inside equals it, in whatever order the
// engine keeps its channels.
TEST_F(DiagnosticsTest, DumpsChannelsInPlainOrder) {
  const Program program("two_convolutions");
  std::vector<T_TY_OpDumpInfo> dumps;
  for (const T_TY_OpDesc& each : OperatorsOf(program)) dumps.push_back(DumpOf(each, 0b0111));
  ASSERT_EQ(TY_NPU_SetDumpOp(program.task, static_cast<int32_t>(dumps.size()), dumps.data()), 0);
  Call call = program.NewCall();
  FillRandomly(View(call.in()));
  ASSERT_EQ(call.Forward(), 0);
  for (const T_TY_OpDumpInfo& dump : dumps) {
    EXPECT_EQ(Values(dump.inputs[0]), Values(call.in())) << dump.name;
    EXPECT_EQ(Values(dump.outputs[0]), Values(call.in())) << dump.name;
  }
}

TEST_F(DiagnosticsTest, DumpsQuantisationParameters) {
  const Program program("quantise");
  T_TY_OpDumpInfo dump = DumpOf(OperatorsOf(program).at(0), 0b1000);
  ASSERT_EQ(TY_NPU_SetDumpOp(program.task, 1, &dump) + program.NewCall().Forward(), 0);
  const auto records = Records(dump.quanti);
  ASSERT_EQ(records.size(), 2);
  EXPECT_THAT(Values(records[0]), ElementsAre(0.25));
  EXPECT_THAT(Values<uint8_t>(records[1]), ElementsAre(7));
}

TEST_F(DiagnosticsTest, RefusesBadDumps) {
  const Program program("mlp");
  const T_TY_OpDumpInfo good = DumpOf(OperatorsOf(program)[1], 0b0110);
  T_TY_OpDumpInfo dump = good;
  EXPECT_THAT(TY_NPU_SetDumpOp(program.task, 3, &dump),
              Fails(TY_ERR_NPU_INVALID_PARAM, "at most 2"));
  std::memset(dump.name, 'x', sizeof dump.name);
  EXPECT_THAT(TY_NPU_SetDumpOp(program.task, 1, &dump),
              Fails(TY_ERR_NPU_INVALID_PARAM, "no operator \"xxx"));
  (dump = good).outputs[0].size = 39;
  EXPECT_THAT(TY_NPU_SetDumpOp(program.task, 1, &dump),
              Fails(TY_ERR_NPU_INVALID_PARAM, "outputs[0] needs at least 40"));
  (dump = good).weight.size -= 1;
  EXPECT_THAT(TY_NPU_SetDumpOp(program.task, 1, &dump),
              Fails(TY_ERR_NPU_INVALID_PARAM, "into weight needs"));

  const Call call = program.NewCall();
  ASSERT_EQ(
      TY_NPU_SetDumpOp(program.task, 1, &(dump = good)) + FH_SYS_VmmFreeOne64(good.weight.phyAddr),
      0);
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_INVALID_PARAM, "freed"));
}

}  // namespace
}  // namespace npud::testing
