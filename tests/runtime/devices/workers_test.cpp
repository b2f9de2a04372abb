// Tests what becomes of jobs when workers crash, hang or are killed, on both kinds of device.

#include <csignal>
#include <format>
#include <set>
#include <sstream>

#include "tests/support/fixture.h"
#include "tests/support/proc_file.h"

namespace npud::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

// With more cores, a slow run would start a further runner in the background.
constexpr const char* kOneCore = "device = 'cpu,cores=1'\n";

// A zombie has ended too, and may wait long for a container's first process to reap it.
bool HasEnded(pid_t pid) {
  const std::string state = ProcFile(pid, "stat");
  return state.empty() || state.contains(") Z ");
}

bool AllEnd(const std::vector<pid_t>& pids) {
  return !pids.empty() && Eventually([&] { return std::ranges::all_of(pids, HasEnded); });
}

std::vector<pid_t> ChildrenOf(pid_t parent) {
  std::vector<pid_t> children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (ProcFile(pid, "status").contains(std::format("PPid:\t{}\n", parent)))
      children.push_back(pid);
  }
  return children;
}

void Signal(const std::vector<pid_t>& pids, int number) {
  for (const pid_t pid : pids) kill(pid, number);
}

// Returns a call whose division traps, as it does on x86-64.
Call CrashingCall() {
  Call call = Program("divide_int64").NewCall();
  View<int64_t>(call.in(0))[0] = INT64_MIN;
  View<int64_t>(call.in(1))[0] = -1;
  return call;
}

#ifdef __x86_64__
#define SKIP_UNLESS_DIVISION_TRAPS()
#else
#define SKIP_UNLESS_DIVISION_TRAPS() GTEST_SKIP() << "only x86 traps"
#endif

class WorkersTest : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string Config(const std::string& more = "") {
    return std::format("device = '{}'\n{}", GetParam(), more);
  }

  // Returns the workers that run jobs, once one of them has been at work for a while.
  static std::vector<pid_t> BusyWorkers(const Daemon& daemon) {
    const char* role = GetParam().starts_with("cpu") ? "runner" : "device";
    const auto seconds = [&] {
      double sum = 0;
      for (const pid_t pid : daemon.Workers(role)) sum += CpuSeconds(pid);
      return sum;
    };
    EXPECT_TRUE(LoadBecomes(1, 0));
    const double before = seconds();
    EXPECT_TRUE(Eventually([&] { return seconds() > before + 0.05; }));
    return daemon.Workers(role);
  }
};

TEST_P(WorkersTest, OnlyWorkersLoadTheEngineAndTheKernelKillsThemFirst) {
  DaemonWithBystander scene(Config());
  ASSERT_TRUE(Negates(scene.bystander));
  EXPECT_THAT(ProcFile(scene.daemon.pid(), "maps"), Not(HasSubstr("libonnxruntime")));
  const std::vector<pid_t> workers = scene.daemon.Workers();
  ASSERT_THAT(workers, Not(IsEmpty()));
  for (const pid_t pid : workers) {
    EXPECT_THAT(ProcFile(pid, "maps"), HasSubstr("libonnxruntime"));
    EXPECT_EQ(ProcFile(pid, "oom_score_adj"), "1000\n");
  }
}

TEST_P(WorkersTest, AJobWhoseWorkerIsKilledRunsAgainUnseen) {
  const DaemonWithBystander scene(Config());
  Gate gate{Program("gate")};
  Signal(BusyWorkers(scene.daemon), SIGKILL);
  gate.Open();
}

TEST_P(WorkersTest, ProgramsKeepTheirHandlesWhenAllWorkersAreKilled) {
  DaemonWithBystander scene(Config());
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(Negates(scene.bystander));
    const std::vector<pid_t> workers = scene.daemon.Workers();
    Signal(workers, SIGKILL);
    ASSERT_TRUE(AllEnd(workers));
  }
}

TEST_P(WorkersTest, TheRunTimeLimitEndsAnOperatorMidway) {
  const DaemonWithBystander scene(Config("run-time-limit = 1"));
  EXPECT_THAT(Program("hangs").NewCall().Forward(), Fails(NPUD_ERR_LIMIT, "run-time-limit of 1 s"));
}

TEST_P(WorkersTest, AnOperatorEndsWhenItsCallerLeaves) {
  const DaemonWithBystander scene(Config());
  const Child caller([] { Must(Program("hangs").NewCall().Forward()); });
  BusyWorkers(scene.daemon);
  caller.Signal(SIGKILL);
  EXPECT_TRUE(LoadBecomes(0, 0));
}

TEST_P(WorkersTest, StoppedWorkersDieWithTheDaemon) {
  DaemonWithBystander scene(Config());
  ASSERT_TRUE(Negates(scene.bystander));
  const std::vector<pid_t> workers = scene.daemon.Workers();
  Signal(workers, SIGSTOP);
  scene.daemon.Restart(SIGKILL);
  EXPECT_TRUE(AllEnd(workers));
}

TEST_P(WorkersTest, ACrashFailsOnlyTheGuiltyJob) {
  SKIP_UNLESS_DIVISION_TRAPS();
  const DaemonWithBystander scene(Config());
  const Call crashing = CrashingCall();
  Gate gate{Program("gate")};
  BusyWorkers(scene.daemon);
  EXPECT_THAT(crashing.Forward(1), Fails(NPUD_ERR_RUN_FAILED, "the model crashed the engine"));
  gate.Open();
}

TEST_P(WorkersTest, ListingOperatorsCannotEndTheDaemon) {
  const DaemonWithBystander scene(Config());
  const Program program("divides_by_batch", 2);
  int32_t count = 0;
  EXPECT_TRUE(TY_NPU_GetOpNum(program.model, &count) != 0 || count > 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, WorkersTest,
                         ::testing::Values("cpu,cores=2", "provider:CPU,jobs=2"),
                         [](const auto& each) { return each.index == 0 ? "Cpu" : "Provider"; });

TEST(CpuWorkers, OthersNoticeNothingOfAModelThatKeepsCrashing) {
  SKIP_UNLESS_DIVISION_TRAPS();
  DaemonWithBystander scene;
  ASSERT_TRUE(Negates(scene.bystander));
  const std::vector<pid_t> runners = scene.daemon.Workers("runner");
  const Call crashing = CrashingCall();
  for (int i = 0; i < 6; ++i) {
    EXPECT_THAT(crashing.Forward(), Fails(NPUD_ERR_RUN_FAILED, "overflowed"));
    EXPECT_TRUE(Negates(scene.bystander));
  }
  EXPECT_FALSE(HasEnded(runners.at(0)));
}

TEST(CpuWorkers, EachMapsOnlyTheBlocksThatItsOwnDomainsJobsNamed) {
  const Daemon daemon(std::string(kOneCore) +
                      "listen = ['unix:FOLDER/npud.sock', 'unix:FOLDER/other.sock']");
  const auto client = [&](const std::string& socket) {
    return Child([&] {
      setenv("NPUD_ADDRESS", daemon.address(socket).c_str(), 1);
      Must(TY_NPU_SysInit());
      Allocate(4096);
      Must(Program("negate").NewCall().Forward());
      pause();
    });
  };
  const Child first = client("npud.sock");
  const Child second = client("other.sock");
  std::set<std::string> inodes;
  ASSERT_TRUE(Eventually([&] {
    const v1::session::Status status = daemon.Status();
    return std::ranges::count(status.clients(), 1,
                              [](const auto& each) { return each.usage().jobs(); }) == 2;
  }));
  EXPECT_THAT(daemon.Workers("template"), SizeIs(1));
  ASSERT_THAT(daemon.Workers("runner"), SizeIs(2));
  for (const pid_t pid : daemon.Workers()) {
    std::istringstream maps(ProcFile(pid, "maps"));
    int blocks = 0;
    for (std::string line; std::getline(maps, line);) {
      if (!line.contains("memfd:npud-block")) continue;
      std::istringstream fields(line);
      std::string inode;
      for (int field = 0; field < 5; ++field) fields >> inode;
      EXPECT_TRUE(inodes.insert(inode).second) << line;
      ++blocks;
    }
    EXPECT_EQ(blocks, std::ranges::contains(daemon.Workers("runner"), pid) ? 2 : 0);
  }
}

TEST(CpuWorkers, LeaveNoZombiesWhereTheDaemonIsAContainersFirstProcess) {
  const Words container = {"unshare", "--pid", "--mount-proc", "--kill-child"};
  if (Child(Words{"unshare", "--pid", "--mount-proc", "--fork", "true"}).Wait() != 0)
    GTEST_SKIP() << "it needs the right to make namespaces";
  DaemonWithBystander scene(kOneCore, container);
  const pid_t daemon = ChildrenOf(scene.daemon.pid()).at(0);
  ASSERT_TRUE(Negates(scene.bystander));
  Signal(ChildrenOf(daemon), SIGKILL);
  ASSERT_TRUE(Eventually([&] { return scene.daemon.Workers().empty(); }));
  ASSERT_TRUE(Negates(scene.bystander));
  EXPECT_TRUE(Eventually([&] { return ChildrenOf(daemon).size() == 1; }));
}

TEST(CpuWorkers, EachDrawsItsOwnRandomNumbers) {
  const DaemonWithBystander scene;
  Call call = Program("noise").NewCall();
  std::set<std::vector<float>> draws;
  for (int i = 0; i < 3; ++i) {
    Must(call.Forward());
    draws.insert(Values(call.out()));
    Signal(scene.daemon.Workers("runner"), SIGKILL);
  }
  EXPECT_THAT(draws, SizeIs(3));
}

TEST(CpuWorkers, AProfileLeavesNothingBehindWhenTheDaemonIsKilled) {
  const PrivateFolder temporary;
  DaemonWithBystander scene("", {"env", "TMPDIR=" + temporary.path().native()});
  const auto scratch_folders = [&] {
    return std::ranges::count_if(
        fs::directory_iterator(scene.daemon.folder() / "model-cache"),
        [](const auto& entry) { return entry.path().stem() == "scratch"; });
  };
  {
    const Child profiler([] {
      const Program gate("gate");
      Must(TY_NPU_SetProfileOn(gate.model) + gate.NewCall().Forward());
    });
    ASSERT_TRUE(Eventually([&] { return scratch_folders() == 1; }));
    const std::vector<pid_t> workers = scene.daemon.Workers();
    scene.daemon.Stop(SIGKILL);
    ASSERT_TRUE(AllEnd(workers));
  }
  scene.daemon.Start();
  EXPECT_EQ(scratch_folders(), 0);
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

}  // namespace
}  // namespace npud::testing
