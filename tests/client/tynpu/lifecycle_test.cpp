// Tests initialisation, memory, and what happens when the client or the daemon goes away.

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "fhhcp/sys.h"
#include "tests/support/fixture.h"

namespace npud::testing {
namespace {

using LifecycleTest = DaemonTest;

bool Works() {
  Call call = Program("negate").NewCall();
  return Negates(call);
}

TEST_F(LifecycleTest, ReportsVersionsAndCapacity) {
  std::array<int32_t, 3> version{};
  for (const auto get : {TY_NPU_GetVersion, TY_SDK_GetVersion}) {
    version = {};
    ASSERT_EQ(get(version.data(), &version[1], &version[2]), 0);
    EXPECT_THAT(version, ElementsAre(1, 1, 10));
  }
  T_TY_NpuCapacityInfo capacity{};
  ASSERT_EQ(TY_NPU_QueryCapacity(E_TY_NPU_ID_0, &capacity), 0);
  EXPECT_EQ(capacity.driver.taskQueDepth, 64);
  EXPECT_THAT(capacity.hardware.nuDataFmt, HasSubstr("float32,float16"));
  EXPECT_EQ(TY_SDK_EnableLowPower(1), 0);
}

TEST_F(LifecycleTest, InitAndExitCountAndMayBeRepeated) {
  Call call = Program("negate").NewCall();
  ASSERT_EQ(TY_NPU_SysInit(), 0);
  ASSERT_EQ(TY_NPU_SysExit(), 0);
  EXPECT_TRUE(Negates(call));
  ASSERT_EQ(std::async(TY_NPU_SysExit).get(), 0);
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_UNINITIALIZE, "not initialised"));
  EXPECT_EQ(daemon_.Status().models_size(), 0);
  EXPECT_EQ(TY_NPU_SysExit(), 0);

  ASSERT_EQ(TY_NPU_SysInit(), 0);
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_INVALID_TASK, "released"));
  call.task = Program("negate").task;
  EXPECT_TRUE(Negates(call));
}

TEST_F(LifecycleTest, MemoryNeedsNoInit) {
  const T_TY_Mem before = Allocate(10);
  ASSERT_EQ(TY_NPU_SysExit(), 0);
  const T_TY_Mem after = Allocate(10);
  EXPECT_EQ(FH_SYS_VmmFree(before.phyAddr), 0);
  EXPECT_EQ(daemon_.Status().pool().blocks(), OverNetwork() ? 0 : 1);
  EXPECT_EQ(FH_SYS_VmmFreeOne64(after.phyAddr), 0);
  EXPECT_TRUE(Eventually([&] { return daemon_.Status().clients().empty(); }));
}

TEST_F(LifecycleTest, BlocksSuitProgramsWrittenFor32Bits) {
  FH_UINT32 physical = 0;
  void* pointer = nullptr;
  ASSERT_EQ(FH_SYS_VmmAllocEx(&physical, &pointer, nullptr, nullptr, 100, 1U << 20U), 0);
  EXPECT_NE(physical, 0);
  EXPECT_EQ(physical % (1U << 20U), 0);
  EXPECT_LE(reinterpret_cast<uintptr_t>(pointer), UINT32_MAX);

  FH_UINT32 inside = 0;
  EXPECT_EQ(FH_SYS_VmmGetPaddr_ByVaddr(&inside, static_cast<char*>(pointer) + 99), 0);
  EXPECT_EQ(inside, physical + 99);
  EXPECT_EQ(FH_SYS_VmmFlushCache(0, pointer, 0) + FH_SYS_VmmFlushCache64(physical, pointer, 9999),
            0);

  FH_UINT32 total = 0;
  FH_UINT32 free = 0;
  FH_UINT32 blocks = 0;
  ASSERT_EQ(FH_SYS_VmmInfo(nullptr, nullptr, &total, &free, &blocks), 0);
  EXPECT_EQ(blocks, OverNetwork() ? 0 : 1);
  EXPECT_EQ(total - free, blocks * getpagesize() / 1024);
  EXPECT_EQ(FH_SYS_CloseFd(), 0);
  EXPECT_EQ(UsedBytes(), 0);
}

TEST_F(LifecycleTest, AnotherProcessMapsABlockAndKeepsItCharged) {
  SKIP_OVER_NETWORK("blocks in the pool");
  const T_TY_Mem block = Allocate(32);
  Fill(block, {0.F, 0.F, 0.F, 0.F, 1.F, 2.F, 3.F, 4.F});
  const Child other([&] {
    Call call = Program("negate").NewCall();
    call.in() = call.out() = {block.phyAddr + 16, 0, 16};
    if (call.Forward() != TY_ERR_NPU_INVALID_PARAM) throw std::runtime_error("used unmapped");
    call.in().virAddr = reinterpret_cast<uintptr_t>(FH_SYS_Mmap(block.phyAddr + 16, 16));
    Must(call.Forward());
    pause();
  });
  ASSERT_TRUE(Eventually([&] { return View(block)[7] == -4; }));
  ASSERT_EQ(FH_SYS_VmmFreeOne64(block.phyAddr), 0);
  EXPECT_EQ(daemon_.Status().pool().blocks(), 3);
  other.Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return UsedBytes() == 0; }));
}

TEST_F(LifecycleTest, ThousandsOfBlocksTakeNoDescriptors) {
  SKIP_OVER_NETWORK("a forked child that connects");
  Child client([] {
    const rlimit few{64, 64};
    setrlimit(RLIMIT_NOFILE, &few);
    for (int i = 0; i < 2000; ++i) Allocate(1);
  });
  EXPECT_EQ(client.Wait(), 0);
}

TEST_F(LifecycleTest, AKilledClientLeavesNothingEvenMidJob) {
  SKIP_OVER_NETWORK("a forked child that connects");
  const Child client([] {
    const Program gate("gate");
    for (int i = 0; i < 20; ++i) Gate(gate, i % 2);
    pause();
  });
  ASSERT_TRUE(Eventually([] { return LoadNow().resTaskCnt == 44; }));
  client.Signal(SIGKILL);
  EXPECT_TRUE(LoadBecomes(0, 0));
  EXPECT_TRUE(Eventually([&] {
    const auto status = daemon_.Status();
    return status.pool().used_bytes() == 0 && status.models().empty() && status.clients_size() == 1;
  }));
  EXPECT_TRUE(Works());
}

TEST_F(LifecycleTest, ManyCyclesLeaveBothSidesAsTheyWere) {
  const auto cycle = [] {
    Must(TY_NPU_SysInit());
    Call call = Program("negate").NewCall();
    std::array<float, 4> heap{};
    call.out() = OnHeap(heap.data(), sizeof heap);
    Must(call.Forward() + call.Start());  // The started job is never queried.
    Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
  };
  Must(TY_NPU_SysExit());
  cycle();
  ASSERT_TRUE(Eventually([&] { return daemon_.Status().clients().empty(); }));
  const Footprint ours(getpid());
  const Footprint daemons(daemon_.pid());
  const ptrdiff_t spare = OverNetwork() ? kSpareThreads : 0;
  for (int i = 0; i < 100; ++i) cycle();
  EXPECT_TRUE(Eventually([&] { return Footprint(getpid()).Within(ours, spare); }));
  EXPECT_TRUE(Eventually([&] { return Footprint(daemon_.pid()).Within(daemons, spare); }));
}

TEST_F(LifecycleTest, AForkedChildGetsItsOwnConnection) {
  SKIP_OVER_NETWORK("a forked child that connects");
  Call call = Program("negate").NewCall();
  Child child([&] {
    if (call.Forward() != TY_ERR_NPU_INVALID_TASK || !Works()) throw std::runtime_error("wrong");
    Must(TY_NPU_SysExit() + FH_SYS_CloseFd());
  });
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_TRUE(Negates(call));
}

TEST_F(LifecycleTest, CallsConnectAfterAnIgnoredFailureOfInit) {
  ASSERT_EQ(TY_NPU_SysExit(), 0);
  ASSERT_EQ(daemon_.Stop(SIGTERM), 0);
  EXPECT_THAT(TY_NPU_SysInit(), Fails(TY_ERR_NPU_INVALID_DEVICE, std::getenv("NPUD_ADDRESS")));
  daemon_.Start();
  EXPECT_TRUE(Works());
}

TEST_F(LifecycleTest, PrintsOnlyErrorsAndNotEvenThoseAtLevelFour) {
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  Works();
  TY_SDK_SetLogLevel(4);
  TY_NPU_ReleaseModel(nullptr);
  TY_SDK_SetLogLevel(3);
  TY_NPU_QueryLoad(E_TY_NPU_ID_0, nullptr);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "npud: TY_NPU_QueryLoad: load is null\n");
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "");
}

}  // namespace
}  // namespace npud::testing
