// Tests programs whose daemon is restarted under them.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "tests/support/fixture.h"
#include "tests/support/graph.h"
#include "tests/support/matrices.h"
#include "tests/support/raw_client.h"

namespace npud::testing {
namespace {

void Check(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

// Holds a number that forked children share, so that they can take turns.
class Stage {
 public:
  void Reach(int stage) const { memory_.As<std::atomic<int>>() = stage; }
  bool Await(int stage) const {
    return Eventually([&] { return memory_.As<std::atomic<int>>() >= stage; });
  }

 private:
  Mapping memory_{-1, sizeof(int), PROT_READ | PROT_WRITE, MAP_ANONYMOUS};
};

class RestartTest : public DaemonTest {
 protected:
  RestartTest() : DaemonTest("drain-limit = 0\ndevice = 'cpu,cores=2'") {}

  bool Unfinished(uint32_t count) const {
    return Eventually([&] { return daemon_.Status().devices(0).load().unfinished() == count; });
  }

  const Program negate_{"negate"};
};

TEST_F(RestartTest, HandlesAndBuffersOfEveryKindCarryOn) {
  Call call = negate_.NewCall();
  Matrices product(1, 2000, 512);
  Must(xmedia_cl_init() + product.Multiply());
  const BoundGraph graph("negate");
  const std::vector<int32_t> expected = Values<int32_t>(product.c.mem);
  const uint64_t used = UsedBytes();
  for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
    daemon_.Restart(signal);
    std::filesystem::remove_all(daemon_.folder() / "model-cache");
    EXPECT_TRUE(Negates(call));
    View<int32_t>(product.c.mem)[0] ^= 1;
    graph.in.data()[0] = static_cast<float>(signal);
    ASSERT_EQ(product.Multiply() + graph.Process(), 0);
    EXPECT_EQ(Values<int32_t>(product.c.mem), expected);
    EXPECT_EQ(graph.out.data()[0], -signal);
    EXPECT_EQ(UsedBytes(), used);  // Equal use shows that nothing is being copied.
  }
  Must(xmedia_cl_uninit());
}

TEST_F(RestartTest, CallsThatFindTheDaemonDyingWaitForTheNext) {
  Call call = negate_.NewCall();
  std::array<float, 4> heap{1, 2, 3, 4};
  Call later = negate_.NewCall();
  later.in() = OnHeap(heap.data(), sizeof heap);
  Must(later.Start() + later.Wait());
  daemon_.Pause();
  auto blocking = std::async([&] { return Negates(call); });
  auto allocating = std::async([] { return Allocate(10).size; });
  auto loading = std::async([] { return Program("mlp").NewCall().Forward(); });
  auto starting = std::async([&] { return later.Start() + later.Wait(); });
  daemon_.Restart(SIGKILL);
  EXPECT_TRUE(blocking.get());
  EXPECT_EQ(allocating.get(), 10);
  EXPECT_EQ(loading.get() + starting.get(), 0);
}

TEST_F(RestartTest, AJobIsRepeatedWithTheOrdinaryMemoryThatItStartedWith) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    const Program gate("gate");
    Call first = gate.NewCall();
    Call second = gate.NewCall();
    Must(first.Start() + second.Start());
    std::array<float, 4> heap{1, 2, 3, 4};
    Call waiting = negate_.NewCall();
    waiting.in() = OnHeap(heap.data(), sizeof heap);
    Must(waiting.Start());
    heap = {};
    daemon_.Restart(signal);
    ASSERT_TRUE(Eventually([&] { return waiting.Finished(); }));
    EXPECT_THAT(Values(waiting.out()), ElementsAre(-1, -2, -3, -4));
  }
}

TEST_F(RestartTest, ARunningJobIsSentAgainOnlyOnce) {
  const Program gate("gate");
  auto blocking = std::async(
      [call = gate.NewCall()] { return call.Forward(), std::string(npud_last_error()); });
  ASSERT_TRUE(Unfinished(1));
  daemon_.Restart(SIGKILL);
  ASSERT_TRUE(Unfinished(1));
  daemon_.Restart(SIGKILL);
  EXPECT_THAT(blocking.get(), HasSubstr("is not sent again"));
  EXPECT_TRUE(Unfinished(0));
}

TEST_F(RestartTest, AJobThatWritesOverItsInputIsRepeatedOnlyIfItNeverStarted) {
  SKIP_OVER_NETWORK("jobs that work in place");
  const Program slow("slow_negate");
  for (const int signal : {SIGKILL, SIGTERM}) {
    Call apart = slow.NewCall();
    Call in_place = slow.NewCall();
    in_place.out() = in_place.in(1);
    Fill(apart.in(1), {1.F, 2.F, 3.F, 4.F});
    Must(apart.Start() + in_place.Start());
    daemon_.Restart(signal);
    View(apart.in())[0] = View(in_place.in())[0] = 1;
    EXPECT_EQ(apart.Wait(), 0);
    EXPECT_THAT(Values(apart.out()), ElementsAre(-1, -2, -3, -4));
    EXPECT_THAT(in_place.Wait(), Fails(TY_ERR_NPU_INVALID_DEVICE, "over its own input"));
    daemon_.Restart(signal);
    Fill(in_place.in(1), {1.F, 2.F, 3.F, 4.F});
    EXPECT_EQ(in_place.Forward(), 0);
    EXPECT_THAT(Values(in_place.out()), ElementsAre(-1, -2, -3, -4));
  }
}

TEST_F(RestartTest, AJobWhoseBufferIsFreedIsNotRepeated) {
  SKIP_OVER_NETWORK("inputs that are read in place");
  Gate gate{Program("gate")};
  Must(FH_SYS_VmmFreeOne64(gate.call().in().phyAddr));
  daemon_.Restart(SIGKILL);
  EXPECT_THAT(gate.call().Wait(), Fails(TY_ERR_NPU_INVALID_DEVICE, "has been released"));
}

TEST_F(RestartTest, CallsFailWhileTheDaemonStaysAwayAndWorkOnceItIsBack) {
  Call call = negate_.NewCall();
  Gate gate{Program("gate")};
  setenv("NPUD_RECONNECT_TIMEOUT", "1000", 1);
  daemon_.Stop(SIGKILL);
  EXPECT_FALSE(gate.call().Finished());
  npud_set_deadline(1000);
  EXPECT_THAT(call.Forward(), Fails(NPUD_ERR_DEADLINE, "away"));
  npud_set_deadline(0);
  setenv("NPUD_RECONNECT_TIMEOUT", "soon", 1);
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_INVALID_PARAM, "whole number of seconds"));
  setenv("NPUD_RECONNECT_TIMEOUT", "1", 1);
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_INVALID_DEVICE, "no daemon answers"));
  setenv("NPUD_RECONNECT_TIMEOUT", "1000", 1);
  EXPECT_THAT(gate.call().Wait(), Fails(TY_ERR_NPU_INVALID_DEVICE, "no daemon answers"));
  daemon_.Start();
  EXPECT_TRUE(Negates(call));
  unsetenv("NPUD_RECONNECT_TIMEOUT");
}

TEST_F(RestartTest, AStoppedClientKeepsItsAddressesAndItsShareOfABlock) {
  SKIP_OVER_NETWORK("blocks in the pool");
  const T_TY_Mem shared = Allocate(16);
  const Stage stage;
  const Child other([&] {
    Call call = Program("negate").NewCall();
    call.in() = {shared.phyAddr, reinterpret_cast<uintptr_t>(FH_SYS_Mmap64(shared.phyAddr, 16)),
                 16};
    stage.Reach(1);
    stage.Await(2);
    Must(call.Forward());
    Check(Values(call.out()) == std::vector<float>{-5, -6, -7, -8}, "it lost the shared block");
    stage.Reach(3);
    pause();
  });
  ASSERT_TRUE(stage.Await(1));
  other.Signal(SIGSTOP);
  daemon_.Restart(SIGTERM);
  daemon_.Restart(SIGKILL);
  Call call = negate_.NewCall();
  EXPECT_TRUE(Negates(call));
  Fill(shared, {5.F, 6.F, 7.F, 8.F});
  Must(FH_SYS_CloseFd());
  stage.Reach(2);
  other.Signal(SIGCONT);
  ASSERT_TRUE(stage.Await(3));
  EXPECT_EQ(daemon_.Status().pool().blocks(), 3);
  EXPECT_EQ(static_cast<float*>(FH_SYS_Mmap64(shared.phyAddr, 16))[3], 8);
}

TEST_F(RestartTest, ABlockThatTwoProcessesBringBackIsOneBlock) {
  SKIP_OVER_NETWORK("blocks in the pool");
  const T_TY_Mem shared = Allocate(16);
  const Stage stage;
  const Child other([&] {
    Call call{Program("negate").task, {{shared}}, {{shared}}};
    call.in().virAddr = call.out().virAddr =
        reinterpret_cast<uintptr_t>(FH_SYS_Mmap64(shared.phyAddr, 16));
    stage.Reach(1);
    stage.Await(2);
    Must(call.Forward());
    stage.Reach(3);
    pause();
  });
  ASSERT_TRUE(stage.Await(1));
  daemon_.Restart(SIGKILL);
  LoadNow();
  Fill(shared, {1.F, 2.F, 3.F, 4.F});
  stage.Reach(2);
  ASSERT_TRUE(stage.Await(3));
  EXPECT_THAT(Values(shared), ElementsAre(-1, -2, -3, -4));
  EXPECT_EQ(UsedBytes(), PageSize());
}

TEST_F(RestartTest, ThousandsOfBlocksComeBackAndLeaveTheProgramItsDescriptors) {
  SKIP_OVER_NETWORK("blocks in the pool");
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  if (before.rlim_max < 16384) GTEST_SKIP() << "the hard limit on descriptors is below 16384";
  const rlimit usual{1024, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &usual);
  std::vector<T_TY_Mem> blocks(5000);
  for (T_TY_Mem& block : blocks) block = Allocate(16);
  for (const T_TY_Mem& block : blocks) View<uint64_t>(block)[0] = block.phyAddr;
  EXPECT_LT(Descriptor(dup(0)).get(), 200);
  daemon_.Restart(SIGTERM);
  LoadNow();
  EXPECT_EQ(daemon_.Status().pool().blocks(), blocks.size());
  for (const T_TY_Mem& block : blocks) ASSERT_EQ(View<uint64_t>(block)[0], uint64_t{block.phyAddr});
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(RestartTest, WhatAProcessHadNoDescriptorForStillWorks) {
  SKIP_OVER_NETWORK("a forked child that connects");
  const Stage stage;
  Child client([&] {
    const rlimit few{32, 32};
    setrlimit(RLIMIT_NOFILE, &few);
    close_range(3, UINT32_MAX, 0);
    for (int i = 0; i < 100; ++i) Allocate(1);
    Call call = Program("negate").NewCall();
    stage.Reach(1);
    stage.Await(2);
    Check(Negates(call), "wrong");
  });
  ASSERT_TRUE(stage.Await(1));
  daemon_.Restart(SIGTERM);
  stage.Reach(2);
  EXPECT_EQ(client.Wait(), 0);
}

TEST(Restart, SigtermLetsAdmittedJobsEndAndSendsNewOnesToTheNextDaemon) {
  Daemon daemon("drain-limit = 100");
  Must(TY_NPU_SysInit());
  Gate gate{Program("gate")};
  Call call = Program("negate").NewCall();
  call.out() = call.in();
  Fill(call.in(), {1.F, 2.F, 3.F, 4.F});
  kill(daemon.pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return !RawClient(daemon.address()).Greet().has_welcome(); }));
  auto refused = std::async([&] { return call.Forward(); });
  gate.Open();
  EXPECT_EQ(daemon.Stop(0), 0);
  daemon.Start();
  EXPECT_EQ(refused.get(), 0);
  EXPECT_THAT(Values(call.out()), ElementsAre(-1, -2, -3, -4));
  Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
}

}  // namespace
}  // namespace npud::testing
