// Provides fixtures and matchers for tests against a real daemon.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/process.h"
#include "tests/support/program.h"

namespace npud::testing {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// Matches a C call's result if it is `code` and npud_last_error() contains `words`.
MATCHER_P2(Fails, code, words, "") {
  *result_listener << "saying: " << npud_last_error();
  return arg == code && std::string_view(npud_last_error()).contains(words);
}

#define SKIP_OVER_NETWORK(need) \
  if (OverNetwork()) GTEST_SKIP() << "not over the network: it needs " need

class DaemonTest : public ::testing::Test {
 protected:
  // Starts a daemon with this configuration, and initialises the library.
  explicit DaemonTest(const std::string& config = "") : daemon_(config) { Must(TY_NPU_SysInit()); }

  ~DaemonTest() override {
    TY_NPU_SysExit();
    FH_SYS_CloseFd();
  }

  uint64_t UsedBytes() const { return daemon_.Status().pool().used_bytes(); }

  Daemon daemon_;
};

// Runs a daemon with a bystander client, which must still work when the test ends.
class DaemonWithBystander {
 public:
  explicit DaemonWithBystander(const std::string& config = "", const Words& wrapper = {})
      : daemon(config, wrapper) {
    Must(TY_NPU_SysInit());
    bystander = Program("negate").NewCall();
  }

  ~DaemonWithBystander() {
    EXPECT_TRUE(Negates(bystander));
    TY_NPU_SysExit();
    FH_SYS_CloseFd();
  }

  Daemon daemon;
  Call bystander;
};

// Starts a job of the model "gate", which keeps its cores until Open() is called.
class Gate {
 public:
  explicit Gate(const Program& gate, uint32_t priority = 0) : call_(gate.NewCall()) {
    Must(call_.Start(priority));
  }

  // Lets the job finish, and waits for it. Throws if its result is wrong.
  void Open() {
    View(call_.in())[0] = -3;
    Must(call_.Wait());
    if (View(call_.out())[0] != 3) throw std::runtime_error("the gate's result is wrong");
  }

  Call& call() { return call_; }

 private:
  Call call_;
};

// Waits until the device has exactly this many jobs running and waiting. Returns false on timeout.
inline bool LoadBecomes(uint32_t running, uint32_t waiting) {
  return Eventually([=] {
    const T_TY_NpuPayLoadInfo load = LoadNow();
    return load.waitTaskCnt == waiting &&
           load.resTaskCnt == load.allTaskCnt - std::min(load.allTaskCnt, running + waiting);
  });
}

}  // namespace npud::testing
