// Tests that the waiting jobs of a model packed with --merge become one run.

#include "tests/support/fixture.h"

namespace npud::testing {
namespace {

class MergeTest : public DaemonTest {
 protected:
  MergeTest() : DaemonTest("device = 'cpu,cores=1'") {}

  static Program Merging(const std::string& name) {
    return Packed(name, {"--max-batch", "3", "--merge"});
  }

  // Makes a call of the model "batch_size", which returns the size of the batch that it ran in.
  static Call Asking(const Program& program) {
    Call call = program.NewCall();
    View(call.in())[0] = -1;
    return call;
  }

  static std::vector<float> Answers(std::vector<Call>& calls) {
    std::vector<float> answers;
    for (Call& call : calls) {
      Must(call.Wait());
      answers.push_back(View(call.out())[0]);
    }
    return answers;
  }

  const Program gate_{"gate"};
};

TEST_F(MergeTest, JobsOfDifferentClientsRunAsOneAndEachGetsItsOwnResult) {
  Gate gate(gate_);
  Child other([] {
    Must(TY_NPU_SysInit());
    Call call = Merging("batch_size").NewCall();
    View(call.in())[0] = 42;
    Must(call.Forward());
    if (View(call.out())[0] != 42) throw std::runtime_error("it got another job's result");
  });
  ASSERT_TRUE(LoadBecomes(1, 1));
  std::vector<Call> calls = {Asking(Merging("batch_size"))};
  Must(calls[0].Start());
  gate.Open();
  EXPECT_THAT(Answers(calls), ElementsAre(2));
  EXPECT_EQ(other.Wait(), 0);
}

TEST_F(MergeTest, FillsTheBatchNoFurtherAndWaitsForNobody) {
  for (const bool merge : {true, false}) {
    const Program program =
        merge ? Merging("batch_size") : Packed("batch_size", {"--max-batch", "3"});
    Gate gate(gate_);
    std::vector<Call> calls(4);
    for (Call& call : calls) Must((call = Asking(program)).Start());
    gate.Open();
    EXPECT_EQ(Answers(calls), merge ? std::vector<float>({3, 3, 3, 1}) : std::vector<float>(4, 1));
  }
}

TEST_F(MergeTest, PrioritiesStayApart) {
  const Program program = Merging("batch_size");
  Gate normal(gate_);
  ASSERT_TRUE(LoadBecomes(1, 0));
  Gate urgent(gate_, 1);
  std::vector<Call> low = {Asking(program)};
  std::vector<Call> high = {Asking(program), Asking(program)};
  Must(low[0].Start(0));
  for (Call& call : high) Must(call.Start(1));
  urgent.Open();
  EXPECT_THAT(Answers(high), ElementsAre(2, 2));
  normal.Open();
  EXPECT_THAT(Answers(low), ElementsAre(1));
}

TEST_F(MergeTest, BadDataFailOnlyTheirOwnJob) {
  const Program program = Merging("pick");
  Gate gate(gate_);
  std::vector<Call> calls;
  for (const int64_t index : {2, 99, 0}) {
    Call& call = calls.emplace_back(program.NewCall());
    View<int64_t>(call.in())[0] = index;
    Must(call.Start());
  }
  gate.Open();
  EXPECT_NE(calls[1].Wait(), 0);
  calls.erase(calls.begin() + 1);
  EXPECT_THAT(Answers(calls), ElementsAre(30, 10));
}

TEST_F(MergeTest, RefusesAModelWhoseAnswersWouldChange) {
  using ::testing::ThrowsMessage;
  EXPECT_THAT([] { Merging("dynamic_quantisation"); },
              ThrowsMessage<std::exception>(HasSubstr("changes with the other items")));
  EXPECT_THAT([] { Merging("non_zero"); },
              ThrowsMessage<std::exception>(HasSubstr("does not follow the batch")));
  EXPECT_THAT([] { Packed("negate", {"--merge"}); },
              ThrowsMessage<std::exception>(HasSubstr("cannot pack")));
  EXPECT_NO_THROW(Merging("mobilenet_v2"));
}

}  // namespace
}  // namespace npud::testing
