// Tests what only a network client meets. The other client suites run over the network too.

#include <unistd.h>

#include <csignal>
#include <future>

#include "proto/base/address_space.h"
#include "tests/support/fixture.h"
#include "tests/support/matrices.h"
#include "tests/support/relay.h"

namespace npud::testing {
namespace {

class RemoteTest : public ::testing::Test {
 protected:
  explicit RemoteTest(const std::string& config = "")
      : daemon_("device = 'cpu,cores=1'\nqueue-depth = 4\n" + config) {
    setenv("NPUD_ADDRESS", relay_.address().c_str(), 1);
    Must(TY_NPU_SysInit());
  }

  ~RemoteTest() override {
    TY_NPU_SysExit();
    FH_SYS_CloseFd();
  }

  // Starts a local client that occupies the device at normal priority until it is killed.
  Child Occupy() {
    Child child([this] {
      setenv("NPUD_ADDRESS", daemon_.address().c_str(), 1);
      const Gate gate{Program("gate")};
      pause();
    });
    if (!LoadBecomes(1, 0)) throw std::runtime_error("the device is not occupied");
    return child;
  }

  template <typename Action>
  uint64_t BytesSentBy(const Action& action) {
    const uint64_t before = relay_.bytes_to_target();
    action();
    return relay_.bytes_to_target() - before;
  }

  Daemon daemon_;
  Relay relay_{daemon_.network_address()};
};

Call Negation(const Program& program, float value) {
  Call call = program.NewCall();
  Fill(call.in(), std::vector<float>(4, value));
  return call;
}

TEST_F(RemoteTest, SendsAModelOnlyOnce) {
  const auto load = [] { Must(Program("mobilenet_v2").NewCall().Forward()); };
  EXPECT_GT(BytesSentBy(load), ModelBytes("mobilenet_v2").size());
  Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
  ASSERT_TRUE(Eventually([&] { return daemon_.Status().models().empty(); }));
  Must(TY_NPU_SysInit());
  EXPECT_LT(BytesSentBy(load), 700'000);  // Only the input is sent.

  Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
  ASSERT_TRUE(Eventually([&] { return daemon_.Status().models().empty(); }));
  std::filesystem::remove_all(daemon_.folder() / "model-cache");
  Must(TY_NPU_SysInit());
  EXPECT_GT(BytesSentBy(load), ModelBytes("mobilenet_v2").size());
}

TEST_F(RemoteTest, SendsALargeOperandOnlyWhenAByteOfItHasChanged) {
  Matrices p(1, 2000, 512);
  Matrices other(1, 2000, 512);
  other.handle = p.handle;
  View<int8_t>(other.b.mem)[0] ^= 1;
  View<int8_t>(p.a.mem)[511] = 1;
  const auto multiply = [&] { Must(p.Multiply()); };
  EXPECT_GT(BytesSentBy(multiply), p.b.mem.size);
  Must(other.Multiply());
  EXPECT_LT(BytesSentBy(multiply), 2000);

  std::vector<int32_t> expected = Values<int32_t>(p.c.mem);
  int8_t& last = View<int8_t>(p.b.mem).back();
  expected.back() += (last ^ 4) - last;
  last ^= 4;
  EXPECT_GT(BytesSentBy(multiply), p.b.mem.size);
  EXPECT_EQ(Values<int32_t>(p.c.mem), expected);
  EXPECT_LT(BytesSentBy(multiply), 2000);
}

TEST_F(RemoteTest, AsynchronousJobsDoNotWaitForTheDaemon) {
  const Program program("negate");
  std::vector<Call> calls = {Negation(program, 1), Negation(program, 2), Negation(program, 3)};
  Must(calls[0].Start() + calls[0].Wait());
  daemon_.Pause();
  for (Call& call : calls) ASSERT_EQ(call.Start(), 0);
  EXPECT_FALSE(calls[2].Finished());
  daemon_.Resume();
  ASSERT_TRUE(Eventually([&] { return calls[2].Finished(); }));
  EXPECT_EQ(calls[0].Wait() + calls[1].Wait(), 0);
  for (Call& call : calls) EXPECT_THAT(Values(call.out()), Each(-View(call.in())[0]));
}

TEST_F(RemoteTest, AFullQueueRefusesAndUrgentJobsAndDeadlinesPassIt) {
  const Program program("negate");
  const Child occupant = Occupy();
  std::vector<Call> calls = {Negation(program, 1), Negation(program, 2), Negation(program, 3)};
  for (Call& call : calls) ASSERT_EQ(call.Start(), 0);
  Call late = Negation(program, 4);
  EXPECT_THAT(late.Start(), Fails(NPUD_ERR_QUEUE_FULL, "queue-depth"));
  EXPECT_EQ(LoadNow().waitTaskCnt, 3);
  EXPECT_THAT(npud_wait_for_load(0, 50, 20), Fails(NPUD_ERR_DEADLINE, "timeout"));
  npud_set_deadline(1000);
  EXPECT_THAT(late.Forward(), Fails(NPUD_ERR_DEADLINE, "deadline"));
  npud_set_deadline(0);
  EXPECT_EQ(late.Forward(1), 0);
  EXPECT_THAT(Values(late.out()), Each(-4));

  // A job keeps the block and the task that are released under it.
  Must(FH_SYS_VmmFreeOne64(calls[0].out().phyAddr) + TY_NPU_ReleaseTask(program.task));
  occupant.Signal(SIGKILL);
  EXPECT_EQ(npud_wait_for_load(0, 1, -1), 0);
  for (const Call& call : calls) EXPECT_EQ(call.Wait(), 0);
  EXPECT_THAT(Values(calls[2].out()), Each(-3));
}

TEST_F(RemoteTest, BothSidesFindOutThatTheNetworkHasGone) {
  const Program gate("gate");
  Gate running(gate);
  Must(Matrices(1, 2000, 512, 1).Multiply());
  ASSERT_GT(daemon_.Status().pool().used_bytes(), 1'000'000);
  relay_.Cut();
  EXPECT_THAT(running.call().Wait(), Fails(TY_ERR_NPU_INVALID_DEVICE, "no daemon answers"));
  EXPECT_TRUE(Eventually([&] {
    const auto status = daemon_.Status();
    return status.clients().empty() && status.models().empty() && status.pool().used_bytes() == 0 &&
           status.devices(0).load().unfinished() == 0;
  }));
}

TEST_F(RemoteTest, ReachesNoOtherProcesssBlocks) {
  const Child local([this] {
    setenv("NPUD_ADDRESS", daemon_.address().c_str(), 1);
    Allocate(16);
    pause();
  });
  ASSERT_TRUE(Eventually([&] { return daemon_.Status().pool().blocks() == 1; }));
  EXPECT_EQ(FH_SYS_Mmap64(kPoolBase, 16), nullptr);
  EXPECT_THAT(npud_last_error(), HasSubstr("share none"));

  const T_TY_Mem own = Allocate(32);
  EXPECT_EQ(FH_SYS_Mmap64(own.phyAddr + 16, 16), &View(own)[4]);
  EXPECT_EQ(FH_SYS_Mmap64(own.phyAddr + 16, 17), nullptr);
  EXPECT_EQ(daemon_.Status().pool().blocks(), 1);
}

TEST_F(RemoteTest, AForkedChildGetsAPromptError) {
  const Call call = Negation(Program("negate"), 1);
  Child child([] {
    if (TY_NPU_SysInit() != TY_ERR_NPU_FEATURE_UNSUPPORTED)
      throw std::runtime_error("it connected");
  });
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_EQ(call.Forward(), 0);
}

struct RemoteQuotaTest : RemoteTest {
  RemoteQuotaTest() : RemoteTest("[[rule]]\nmemory-quota = '512K'") {}
};

TEST_F(RemoteQuotaTest, JobsCountAgainstTheQuota) {
  EXPECT_THAT(Program("copy_602112").NewCall().Forward(),
              Fails(NPUD_ERR_OUT_OF_MEMORY, "memory-quota"));
  EXPECT_THAT(Matrices(1, 2000, 512).Multiply(), Fails(NPUD_ERR_OUT_OF_MEMORY, "memory-quota"));
  EXPECT_EQ(Program("copy_65536").NewCall().Forward(), 0);
  EXPECT_TRUE(Eventually([&] { return daemon_.Status().pool().used_bytes() == 0; }));
}

}  // namespace
}  // namespace npud::testing
