// Tests priorities, flow control and access rules, as programs meet them.

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <set>

#include "proto/base/fingerprint.h"
#include "tests/support/fixture.h"
#include "tests/support/raw_client.h"

namespace npud::testing {
namespace {

class SharingTest : public DaemonTest {
 protected:
  SharingTest()
      : DaemonTest(R"(
    listen = ["unix:FOLDER/npud.sock", "unix:FOLDER/guest.sock"]
    device = "cpu,cores=1"
    queue-depth = 4
    [[rule]]
    socket = "unix:FOLDER/guest.sock"
    weight = 3
    memory-quota = "1M"
    high-priority = false
    isolate-blocks = true)") {}

  // Runs `body` in another process, with an environment variable set.
  static Child Other(const char* variable, const std::string& value,
                     const std::function<void()>& body) {
    return Child([&] {
      setenv(variable, value.c_str(), 1);
      body();
    });
  }

  Child Guest(const std::function<void()>& body) const {
    return Other("NPUD_ADDRESS", daemon_.address("guest.sock"), body);
  }

  const Program gate_{"gate"};
  const Program negate_{"negate"};
};

TEST_F(SharingTest, UrgentJobsRunWhileNormalOnesOfTheSameModelDo) {
  Gate normal(gate_);
  ASSERT_TRUE(LoadBecomes(1, 0));
  Gate(gate_, 1).Open();
  EXPECT_FALSE(normal.call().Finished());
  normal.Open();
}

TEST_F(SharingTest, TheEnvironmentMakesAnUnchangedProgramUrgent) {
  Gate normal(gate_);
  ASSERT_TRUE(LoadBecomes(1, 0));
  const auto program = [] { Must(Program("negate").NewCall().Forward()); };
  EXPECT_EQ(Other("NPUD_PRIORITY", "high", program).Wait(), 0);
  EXPECT_EQ(Other("NPUD_PRIORITY", "hihg", program).Wait(), 1);
  normal.Open();
}

TEST_F(SharingTest, NormalWorkGoesOnWhileUrgentWorkNeverEnds) {
  Gate urgent(gate_, 1);
  ASSERT_TRUE(LoadBecomes(1, 0));
  EXPECT_EQ(negate_.NewCall().Forward(), 0);
  urgent.Open();
}

TEST_F(SharingTest, TheLoadIsExactAndAFullQueueRefusesOrBlocks) {
  Gate running(gate_);
  ASSERT_TRUE(LoadBecomes(1, 0));
  std::vector<Call> queued(3);
  for (uint32_t i = 1; Call& call : queued) {
    ASSERT_EQ((call = negate_.NewCall()).Start(), 0);
    const T_TY_NpuPayLoadInfo load = LoadNow();
    EXPECT_EQ(std::tuple(load.waitTaskCnt, load.resTaskCnt, load.allTaskCnt, load.rate),
              std::tuple(i, 3 - i, 4, 25 * (i + 1)));
    ++i;
  }
  Call extra = negate_.NewCall();
  EXPECT_THAT(extra.Start(), Fails(NPUD_ERR_QUEUE_FULL, "queue-depth is 4"));
  EXPECT_EQ(extra.Start(1) + extra.Wait(), 0);
  auto blocked = std::async([&] { return extra.Forward(); });

  // A client with nothing unfinished gets in all the same.
  Child newcomer([] { Must(Program("negate").NewCall().Forward()); });
  ASSERT_TRUE(LoadBecomes(1, 4));
  EXPECT_EQ(LoadNow().rate, 100);

  running.Open();
  EXPECT_EQ(blocked.get(), 0);
  EXPECT_EQ(newcomer.Wait(), 0);
  for (const Call& call : queued) EXPECT_EQ(call.Wait(), 0);
  EXPECT_EQ(LoadNow().resTaskCnt, 4);
}

TEST_F(SharingTest, AJobPastItsDeadlineNeverReachesTheDevice) {
  npud_set_deadline(1'000'000);
  Gate running(gate_);
  ASSERT_TRUE(LoadBecomes(1, 0));
  Call call = negate_.NewCall();
  Fill(call.in(), {1.F, 1.F, 1.F, 1.F});
  EXPECT_THAT(call.Forward(), Fails(NPUD_ERR_DEADLINE, "deadline"));
  npud_set_deadline(1000);
  ASSERT_EQ(call.Start(), 0);
  EXPECT_EQ(call.Wait(), NPUD_ERR_DEADLINE);
  npud_set_deadline(0);
  running.Open();  // This job is past its deadline by now, but it had already started.
  EXPECT_TRUE(LoadBecomes(0, 0));
  EXPECT_THAT(Values(call.out()), Each(0));
}

TEST_F(SharingTest, WaitsUntilTheLoadIsBelowARate) {
  Gate first(gate_);
  Gate second(gate_);
  EXPECT_EQ(npud_wait_for_load(0, 51, 0), 0);
  EXPECT_THAT(npud_wait_for_load(0, 50, 5), Fails(NPUD_ERR_DEADLINE, "timeout"));
  EXPECT_EQ(npud_wait_for_load(0, 0, -1), TY_ERR_NPU_INVALID_PARAM);
  EXPECT_EQ(npud_wait_for_load(1, 50, -1), TY_ERR_NPU_INVALID_DEVICE);
  auto waiter = std::async([] { return npud_wait_for_load(0, 50, -1) == 0 ? LoadNow().rate : -1; });
  EXPECT_THAT(npud_wait_for_load(0, 50, 50), Fails(NPUD_ERR_DEADLINE, "timeout"));
  first.Open();
  EXPECT_EQ(waiter.get(), 25);
  second.Open();
}

TEST_F(SharingTest, EqualModelsLoadOnceAndLoadingNeedsNoDevice) {
  Gate normal(gate_);
  Gate urgent(gate_, 1);
  const Child other = Other("NPUD_CLIENT_NAME", "camera\x1b[2J\n1", [] {
    Program{"negate"}, Program{"mlp"};
    pause();
  });
  ASSERT_TRUE(Eventually([&] {
    const auto status = daemon_.Status();
    return status.clients_size() == 2 && status.clients(1).tasks() == 2;
  }));
  const auto status = daemon_.Status();
  EXPECT_EQ(status.models_size(), 3);
  EXPECT_EQ(status.clients(1).name(), "camera [2J 1");
  EXPECT_EQ(status.clients(1).pid(), other.pid());
  urgent.Open();
  normal.Open();
}

TEST_F(SharingTest, AFingerprintFindsOnlyALoadedModelThatCameOnTheSameSocket) {
  const auto finds = [&](const std::string& socket, const std::string& name) {
    RawClient client(daemon_.address(socket));
    client.Greet();
    const std::string bytes = ModelBytes(name);
    v1::session::Request request;
    request.mutable_load_model()->set_fingerprint(Fingerprint(std::as_bytes(std::span(bytes))));
    return client.Call(request).has_model() && client.descriptors.size() == 1;
  };
  EXPECT_FALSE(finds("npud.sock", "mlp"));
  const Program program("mlp");
  EXPECT_TRUE(finds("npud.sock", "mlp"));
  EXPECT_FALSE(finds("guest.sock", "mlp"));
  Must(TY_NPU_ReleaseTask(program.task) + TY_NPU_ReleaseModel(program.model));
  ASSERT_TRUE(Eventually([&] { return daemon_.Status().models_size() == 2; }));
  EXPECT_FALSE(finds("npud.sock", "mlp"));
}

TEST_F(SharingTest, AClientThatIsDeniedHighPriorityWaitsItsTurn) {
  Gate normal(gate_);
  Child caller = Guest([] { Must(Program("negate").NewCall().Forward(1)); });
  ASSERT_TRUE(LoadBecomes(1, 1));
  EXPECT_EQ(negate_.NewCall().Forward(1), 0);
  EXPECT_EQ(LoadNow().waitTaskCnt, 1);
  EXPECT_EQ(daemon_.Status().clients(1).weight(), 3);
  normal.Open();
  EXPECT_EQ(caller.Wait(), 0);
}

TEST_F(SharingTest, ASocketsClientsShareAQuotaAndKeepTheirBlocksToThemselves) {
  const T_TY_Mem mine = Allocate(getpagesize());
  const uint64_t theirs = mine.phyAddr + mine.size;
  const Child holder = Guest([] { Allocate(600'000), pause(); });
  ASSERT_TRUE(Eventually([&] {
    const auto status = daemon_.Status();
    return status.clients_size() == 2 && status.clients(1).blocks() == 1;
  }));
  EXPECT_EQ(FH_SYS_Mmap64(theirs, 1), nullptr);
  EXPECT_EQ(Guest([&] { Must(FH_SYS_Mmap64(theirs, 1) == nullptr ? 1 : 0); }).Wait(), 0);
  EXPECT_EQ(Guest([] { Allocate(600'000); }).Wait(), 1);
  EXPECT_NO_THROW(Allocate(600'000));
}

std::set<int> NiceOf(const Daemon& daemon, const std::string& lane) {
  std::set<int> values;
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(daemon.pid()) + "/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == lane) values.insert(getpriority(PRIO_PROCESS, std::stoi(task.path().filename())));
  }
  return values;
}

void ExpectLanes(const Words& wrapper, bool full, int high, int normal) {
  const Daemon daemon("device = 'cpu,cores=2'", wrapper);
  const Child client([] { Must(TY_NPU_SysInit()), Program{"mlp"}, pause(); });
  ASSERT_TRUE(Eventually([&] { return daemon.Status().models_size() == 1; }));
  EXPECT_EQ(daemon.Status().full_preemption(), full);
  EXPECT_TRUE(Eventually([&] {
    return NiceOf(daemon, "npud-high") == std::set{high} &&
           NiceOf(daemon, "npud-normal") == std::set{normal};
  }));
}

TEST(Preemption, RaisesTheHighLaneOrElseLowersTheNormalOneALittle) {
  const int own = getpriority(PRIO_PROCESS, 0);
  if (Child([] { Must(setpriority(PRIO_PROCESS, 0, -20)); }).Wait() != 0 || geteuid() != 0 ||
      own != 0) {
    GTEST_SKIP() << "only root at nice 0, with CAP_SYS_NICE, can try both modes";
  }
  ExpectLanes({}, true, -20, 0);
  ExpectLanes({"setpriv", "--bounding-set=-sys_nice", "prlimit", "--nice=0"}, false, 0, 5);
}

}  // namespace
}  // namespace npud::testing
