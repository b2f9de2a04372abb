// Makes real workers try each thing that their sandbox forbids, through sandbox_probe.cpp.

#include <csignal>

#include "tests/support/fixture.h"
#include "tests/support/proc_file.h"

namespace npud::testing {
namespace {

namespace fs = std::filesystem;

class SandboxTest : public ::testing::Test {
 protected:
  void Start(const std::string& device) {
    if (Sanitized()) GTEST_SKIP() << "a sanitizer cannot run in the sandbox";
    scene_.emplace("device = '" + device + "'",
                   Words{"env", "LD_PRELOAD=" + BuiltFile("lib/libsandbox_probe.so").native(),
                         "NPUD_PROBE_FOLDER=" + folder_.path().native()});
    const v1::session::Status status = scene_->daemon.Status();
    if (!std::ranges::contains(status.sandboxes(0).layers(), "landlock"))
      GTEST_SKIP() << "the kernel has no Landlock";
    Must(Program("mlp").NewCall().Forward());
    WriteFile(folder_.path() / "private", "a user's file");
    for (const auto& file : fs::recursive_directory_iterator(scene_->daemon.folder())) {
      if (file.path().filename() == "weights") fs::create_symlink(file, folder_.path() / "weights");
    }
  }

  // Returns the letters of the attempts in which the first worker of this role succeeded.
  std::string Successes(std::string_view role, pid_t target) const {
    const pid_t pid = scene_->daemon.Workers(role).at(0);
    sigqueue(pid, SIGUSR1, {.sival_int = target});
    std::string name;
    EXPECT_TRUE(Eventually([&] {
      name = ProcFile(pid, "comm");
      return name.starts_with("did:");
    }));
    return name.substr(4, name.size() - 5);
  }

  const PrivateFolder folder_;
  std::optional<DaemonWithBystander> scene_;
};

// This shows that the attempts can succeed. The zygote sees no model and no client's data.
TEST_F(SandboxTest, AnUnconfinedProcessSucceedsInEverything) {
  if (Start("cpu,cores=1"); IsSkipped()) return;
  EXPECT_EQ(Successes("zygote", scene_->daemon.Workers("runner").at(0)), "mrcownuklfx");
}

TEST_F(SandboxTest, ARunnerReachesNoOtherWorker) {
  if (Start("cpu,cores=1"); IsSkipped()) return;
  ASSERT_TRUE(Negates(scene_->bystander));
  EXPECT_EQ(Successes("runner", scene_->daemon.Workers("runner").at(1)), "");
}

TEST_F(SandboxTest, ARunnerCannotReachTheDaemonAndATemplateCanOnlyFork) {
  if (Start("cpu,cores=1"); IsSkipped()) return;
  EXPECT_EQ(Successes("runner", scene_->daemon.pid()), "");
  EXPECT_EQ(Successes("template", scene_->daemon.pid()), "f");
}

TEST_F(SandboxTest, ADevicesWorkerCanOnlyMakeAUnixSocket) {
  if (Start("provider:CPU"); IsSkipped()) return;
  EXPECT_EQ(Successes("device", scene_->daemon.pid()), "u");
}

}  // namespace
}  // namespace npud::testing
