// Tests the limits, and that a misbehaving client, model or machine harms nobody else.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <list>

#include "tests/support/fixture.h"
#include "tests/support/raw_client.h"

namespace npud::testing {
namespace {

namespace fs = std::filesystem;

// Repeats `action` until it throws, and returns the message.
std::string Refusal(const std::function<void()>& action) try {
  for (int i = 0; i < 10'000; ++i) action();
  return "it was never refused";
} catch (const std::exception& exception) {
  return exception.what();
}

bool Works(const Words& command) { return Child(command).Wait() == 0; }

TEST(Limits, EachRefusalNamesItsSetting) {
  DaemonWithBystander scene(
      "max-blocks = 40\nmax-models = 4\nmax-tasks = 9\nmax-jobs = 5\nmax-model-size = '16K'");
  std::vector<Call> open;
  EXPECT_THAT(Refusal([&] { Must(open.emplace_back(scene.bystander).Start()); }),
              HasSubstr("5 uncollected jobs (max-jobs)"));
  open.pop_back();
  for (const Call& call : open) Must(call.Wait());
  EXPECT_THAT(Refusal([] { Program("mlp"); }), HasSubstr("max-model-size of 16384"));
  const Program other("gather");
  EXPECT_THAT(Refusal([] { Program("pass_through"); }),
              HasSubstr("3 models (its share of max-models)"));
  TY_NPU_TASK_HANDLE task = nullptr;
  EXPECT_THAT(Refusal([&] { Must(TY_NPU_CreateTask(other.model, nullptr, nullptr, &task)); }),
              HasSubstr("9 tasks (max-tasks)"));
  EXPECT_THAT(Refusal([] { Allocate(1); }), HasSubstr("30 blocks (its share of max-blocks)"));
  Child second([] {
    const Program fourth("scalars");
    if (!Refusal([] { Program("transpose"); }).contains("its max-models of 4") ||
        !Refusal([] { Allocate(1); }).contains("its max-blocks of 40"))
      throw std::runtime_error(npud_last_error());
  });
  EXPECT_EQ(second.Wait(), 0);
}

TEST(Limits, OneClientTakesNeitherThePoolNorTheDescriptors) {
  DaemonWithBystander scene("pool-size = '8M'", {"prlimit", "--nofile=400:400"});
  const auto another_works = [] {
    return Child([] { Must(Program("mlp").NewCall().Forward()); }).Wait() == 0;
  };
  EXPECT_THAT(Refusal([] { Allocate(1U << 20U); }), HasSubstr("client-memory"));
  EXPECT_THAT(Refusal([] { Allocate(1); }), HasSubstr("max-blocks"));
  EXPECT_TRUE(another_works());

  std::list<RawClient> connections;
  EXPECT_THAT(Refusal([&] {
                const auto answer = connections.emplace_back(scene.daemon.address()).Greet();
                if (!answer.has_welcome()) throw std::runtime_error(answer.message());
              }),
              HasSubstr("max-clients"));
  // These connections never send anything.
  for (int i = 0; i < 500; ++i) connections.emplace_back(scene.daemon.address());
  char byte = 0;
  EXPECT_EQ(read(connections.back().socket(), &byte, 1), 0);
  EXPECT_TRUE(another_works());
}

TEST(Limits, AJobPastItsMemoryFailsAloneUnderACap) {
  if (Sanitized()) GTEST_SKIP() << "a sanitizer cannot run under a cap on memory";
  const DaemonWithBystander scene("job-memory = '64M'",
                                  {"prlimit", "--data=1500000000", "--cpu=20"});
  for (const char* name : {"gigabyte", "terabytes"})
    EXPECT_THAT(Program(name).NewCall().Forward(),
                Fails(NPUD_ERR_OUT_OF_MEMORY, "job-memory is 67108864"));
  EXPECT_THAT(Refusal([] { Allocate(UINT32_MAX); }), HasSubstr("pool-size"));
}

TEST(Limits, AJobThatLoopsForEverIsStopped) {
  const DaemonWithBystander scene("run-time-limit = 1");
  EXPECT_THAT(Program("gate").NewCall().Forward(), Fails(NPUD_ERR_LIMIT, "run-time-limit of 1 s"));
}

TEST(Limits, TheCacheKeepsToItsSize) {
  const DaemonWithBystander scene("model-cache-size = '4K'");
  for (const char* name : {"mlp", "transpose"}) {
    const Program program(name);
    Must(TY_NPU_ReleaseTask(program.task) + TY_NPU_ReleaseModel(program.model));
  }
  uintmax_t bytes = 0;
  for (const auto& file : fs::recursive_directory_iterator(scene.daemon.folder() / "model-cache"))
    bytes += file.is_regular_file() ? file.file_size() : 0;
  EXPECT_LT(bytes, fs::file_size(ModelPath("mlp")));
}

TEST(Faults, AFullDiskCostsOnlyTime) {
  if (!Works({"unshare", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"}))
    GTEST_SKIP() << "it needs the right to mount";
  const PrivateFolder disk;
  const std::string mount =
      R"(mount -t tmpfs -o size=1M none "$0" && mount -t tmpfs none /dev/shm && exec "$@" --state-dir "$0")";
  DaemonWithBystander scene("", {"unshare", "--mount", "sh", "-c", mount, disk.path()});
  Call call = Program("mobilenet_v2").NewCall();
  FillRandomly(View(call.in()));
  Must(call.Forward());
  const std::vector<float> expected = Values(call.out());
  scene.daemon.Restart(SIGKILL);
  View(call.out())[0] = 0;
  Must(call.Forward());
  EXPECT_EQ(Values(call.out()), expected);
  const fs::path memory =
      std::format("/proc/{}/root/dev/shm/npud-cache-{}", scene.daemon.pid(), geteuid());
  EXPECT_FALSE(fs::is_empty(memory));
  Must(TY_NPU_SysExit() + TY_NPU_SysInit());
  EXPECT_TRUE(Eventually([&] { return fs::is_empty(memory); }));
  scene.bystander = Program("negate").NewCall();
}

TEST(Faults, ADamagedCacheCostsOnlyTime) {
  DaemonWithBystander scene;
  scene.daemon.Stop(SIGTERM);
  for (const auto& file : fs::recursive_directory_iterator(scene.daemon.folder())) {
    if (file.is_regular_file() && file.path().filename() != "checksums")
      WriteFile(file, std::string(999, '\x55'));
  }
  scene.daemon.Start();
}

// Divides the lowest integer by 2, except for one bad divisor, first at one end and then the other.
template <typename T>
void ExpectBadDivisionsToFail(const char* model, T divisor, const char* words,
                              std::initializer_list<int32_t> sizes = {3, 1'000'000}) {
  for (const int32_t items : sizes) {
    Call call = Program(model, items).NewCall(items);
    std::fill_n(View<T>(call.in(0)).begin(), items, std::numeric_limits<T>::min());
    std::fill_n(View<T>(call.in(1)).begin(), items, 2);
    for (const int32_t place : {0, items - 1}) {
      View<T>(call.in(1))[place] = divisor;
      EXPECT_THAT(call.Forward(), Fails(NPUD_ERR_RUN_FAILED, words)) << place << " of " << items;
      View<T>(call.in(1))[place] = 2;
      EXPECT_EQ(call.Forward(), 0);
    }
  }
}

TEST(Faults, AnIntegerDivisionByZeroFailsOnlyItsJob) {
  const DaemonWithBystander scene("device = 'cpu,cores=4'");
  ExpectBadDivisionsToFail<int32_t>("divide", 0, "division by zero");
  ExpectBadDivisionsToFail<int64_t>("remainder", 0, "modulo by zero");
}

TEST(Faults, AnOverflowingDivisionFailsOnlyItsJob) {
#ifndef __x86_64__
  GTEST_SKIP() << "only x86 traps";
#endif
  const DaemonWithBystander scene("device = 'cpu,cores=4'");
  // The engine's vector loops, which take longer tensors of 32 bits, let the overflow wrap.
  ExpectBadDivisionsToFail<int32_t>("divide", -1, "overflowed", {3});
  ExpectBadDivisionsToFail<int64_t>("divide_int64", -1, "overflowed");
}

TEST(Faults, SigtermEndsADaemonWhoseDeviceHangs) {
  DaemonWithBystander scene("drain-limit = 0");
  Must(Program("hangs").NewCall().Start());
  ASSERT_TRUE(Eventually([&] { return !scene.daemon.Workers("runner").empty(); }));
  EXPECT_EQ(scene.daemon.Stop(SIGTERM), 0);
  scene.daemon.Start();
}

TEST(Faults, AStoppedClientKeepsAllAndDelaysNobody) {
  DaemonWithBystander scene;
  Child stopped([] {
    std::vector<Call> calls(50, Program("negate").NewCall());
    Fill(calls[0].in(), {1.F, 1.F, 1.F, 1.F});
    for (Call& call : calls) Must(call.Start());
    raise(SIGSTOP);
    for (const Call& call : calls) Must(call.Wait());
    if (View(calls[0].out())[0] != -1 || !Negates(calls[0])) throw std::runtime_error("wrong");
  });
  waitpid(stopped.pid(), nullptr, WUNTRACED);
  EXPECT_TRUE(LoadBecomes(0, 0));
  EXPECT_TRUE(Negates(scene.bystander));
  EXPECT_EQ(scene.daemon.Status().pool().blocks(), 4);
  stopped.Signal(SIGCONT);
  EXPECT_EQ(stopped.Wait(), 0);
}

TEST(Faults, ContainersWhoseProcessIdsCollideBothWork) {
  if (!Works({"unshare", "--pid", "--fork", "true"}))
    GTEST_SKIP() << "it needs the right to make namespaces";
  const DaemonWithBystander scene;
  const Words container = {"unshare",
                           "--pid",
                           "--kill-child",
                           "sh",
                           "-c",
                           R"(seq 2000 | "$@" | grep -c right | grep -qx 2000)",
                           "sh",
                           BuiltFile("bin/patient_program"),
                           ModelPath("negate")};
  Child first(container);
  Child second(container);
  EXPECT_EQ(first.Wait() + second.Wait(), 0);
}

TEST(Faults, ABlockIsZerosToItsNextOwner) {
  const DaemonWithBystander scene("pool-size = '2M'");
  for (int i = 0; i < 4; ++i) {
    Child owner([] {
      for (uint8_t& byte : View<uint8_t>(Allocate(1U << 20U))) Must(std::exchange(byte, 0xff));
    });
    EXPECT_EQ(owner.Wait(), 0);
    ASSERT_TRUE(Eventually([&] {
      return scene.daemon.Status().clients_size() == 1 &&
             scene.daemon.Status().pool().blocks() == 2;
    }));
  }
}

TEST(Faults, DozensOfModelsReachTheDeviceOnlyAsItHasCores) {
  const DaemonWithBystander scene("device = 'cpu,cores=3'");
  const PrivateFolder folder;
  std::list<Gate> gates;
  for (int i = 0; i < 24; ++i) {
    // Field 6 is the model's description, which makes each a model of its own.
    WriteFile(folder.path() / "gate.onnx",
              ModelBytes("gate") + "\x32\x01" + static_cast<char>('a' + i));
    gates.emplace_back(Program(folder.path() / "gate"));
  }
  EXPECT_EQ(scene.daemon.Status().models_size(), 25);
  EXPECT_GE(LoadNow().waitTaskCnt, 21);
  for (Gate& gate : gates) View(gate.call().in())[0] = 1;
  for (Gate& gate : gates) EXPECT_EQ(gate.call().Wait(), 0);
}

TEST(Faults, LoadsRaceWithUnloadsAndWithTheirClientsDeaths) {
  const DaemonWithBystander scene;
  const auto cycle = [] {
    const Program program("pass_through");
    Call call = program.NewCall();
    Must(call.Start() + TY_NPU_ReleaseTask(program.task) + TY_NPU_ReleaseModel(program.model) +
         call.Wait());
    if (View(call.out(1))[1] != 8) throw std::runtime_error("wrong");
  };
  for (int i = 0; i < 20; ++i) {
    const Child rival([&] { Refusal(cycle); });
    for (int j = 0; j < 5; ++j) cycle();
  }
  EXPECT_TRUE(Eventually([&] { return scene.daemon.Status().models_size() == 1; }));
}

}  // namespace
}  // namespace npud::testing
