// Tests the local socket against clients that do not use the library.

#include <grp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "proto/base/address_space.h"
#include "tests/support/fixture.h"
#include "tests/support/raw_client.h"

namespace npud::testing {
namespace {

namespace fs = std::filesystem;

class LocalFrontendTest : public DaemonTest {
 protected:
  struct Stranger : RawClient {
    explicit Stranger(const std::string& address) : RawClient(address) {
      Greet();
      shared = std::move(descriptors);
      memory = Mapping(shared.at(1).get(), sizeof(ring::Ring), PROT_READ | PROT_WRITE);
    }

    ring::Queue& queue() const { return memory.As<ring::Ring>().queues[Priority::kNormal]; }
    ring::Slot& slot() const { return memory.As<ring::Ring>().slots[0]; }

    void Append(uint32_t count) const {
      queue().count += count;
      Notify(shared.at(2).get());
    }

    // Sends a job through slot 0 of the ring, and returns its error code.
    Code Outcome(const std::string& request) const {
      slot().size = request.copy(slot().bytes.data(), slot().bytes.size());
      slot().stamp = 0;
      Append(1);
      Eventually([&] { return ring::PhaseOf(slot().stamp) >= ring::Phase::kRefused; });
      return static_cast<Code>(slot().error.load());
    }

    bool IsDisconnected() const {
      char byte = 0;
      return recv(socket(), &byte, 1, 0) == 0;
    }

    std::vector<Descriptor> shared;
    Mapping memory;
  };

  void TearDown() override { EXPECT_EQ(bystander_.Forward(), 0); }

  const Call bystander_ = Program("negate").NewCall();
};

TEST_F(LocalFrontendTest, HandlesMeanNothingToAnotherClient) {
  Stranger stranger(daemon_.address());
  for (uint64_t handle = 0; handle < 20; ++handle) {
    v1::ForwardRequest forward;
    forward.set_task(handle);
    EXPECT_EQ(stranger.Outcome(forward.SerializeAsString()), Code::kUnknownTask);
    v1::session::Request request;
    request.mutable_release()->set_handle(handle);
    EXPECT_EQ(Code{stranger.Call(request).error()}, Code::kUnknownHandle);
    request.mutable_load_model()->mutable_bytes()->set_block(handle + 1);
    EXPECT_EQ(Code{stranger.Call(request).error()}, Code::kUnknownHandle);
  }
}

TEST_F(LocalFrontendTest, ChecksRangesWithoutOverflow) {
  Stranger stranger(daemon_.address());
  const std::string bytes = ModelBytes("negate");
  const Descriptor file = CreateMemoryFile("model", bytes.size());
  WriteAll(file.get(), std::as_bytes(std::span(bytes)), "write");
  v1::session::Request request;
  request.mutable_load_model();
  EXPECT_THAT(stranger.Call(request, {stranger.shared[2].get()}).message(), HasSubstr("sealed"));
  const uint64_t model = stranger.Call(request, {file.get()}).model().model();
  request.mutable_create_task()->set_model(model);
  v1::ForwardRequest forward;
  forward.set_task(stranger.Call(request).task().task());
  request.mutable_allocate()->set_size(16);
  v1::Tensor& input = *forward.add_inputs();
  input.set_block(stranger.Call(request).block().handle());
  input.set_size(16);
  *forward.add_outputs() = input;
  EXPECT_EQ(stranger.Outcome(forward.SerializeAsString()), Code::kOk);
  for (const uint64_t offset : {uint64_t{1}, UINT64_MAX - 7}) {
    input.set_offset(offset);
    EXPECT_EQ(stranger.Outcome(forward.SerializeAsString()), Code::kInvalidArgument);
  }
}

TEST_F(LocalFrontendTest, GarbageInASlotFailsThatJob) {
  const Stranger stranger(daemon_.address());
  std::mt19937 random(1);
  for (int i = 0; i < 100; ++i) {
    std::string garbage(random() % 64, '\0');
    std::ranges::generate(garbage, std::ref(random));
    ASSERT_NE(stranger.Outcome(garbage), Code::kOk);
  }
}

TEST_F(LocalFrontendTest, ACorruptRingOrFrameDisconnectsThatClient) {
  const Stranger wild_count(daemon_.address());
  wild_count.Append(1'000'000);
  EXPECT_TRUE(wild_count.IsDisconnected());

  const Stranger wild_slot(daemon_.address());
  wild_slot.queue().entries[0] = kMaxOpenJobs;
  wild_slot.Append(1);
  EXPECT_TRUE(wild_slot.IsDisconnected());

  const Stranger wild_frame(daemon_.address());
  ASSERT_EQ(write(wild_frame.socket(), "npud\xff\xff\xff\xff", 8), 8);
  EXPECT_TRUE(wild_frame.IsDisconnected());
}

TEST_F(LocalFrontendTest, NoClientCanWriteTheLoadOrShrinkItsRing) {
  const Stranger stranger(daemon_.address());
  EXPECT_THROW(Mapping(stranger.shared[0].get(), 1, PROT_READ | PROT_WRITE), Error);
  EXPECT_EQ(write(stranger.shared[0].get(), "x", 1), -1);
  EXPECT_EQ(ftruncate(stranger.shared[1].get(), 0), -1);
}

TEST_F(LocalFrontendTest, OnlyABlocksOwnFileRestoresIt) {
  Stranger stranger(daemon_.address());
  const auto restore = [&](uint64_t address, uint64_t size, int file) {
    v1::session::Request request;
    request.mutable_restore()->set_address(address);
    request.mutable_restore()->set_size(size);
    return stranger.Call(request, {file}).message();
  };
  const Descriptor own = CreateMemoryFile("own", PageSize());
  const Descriptor unsealed(memfd_create("unsealed", 0));
  ASSERT_EQ(ftruncate(unsealed.get(), getpagesize()), 0);
  EXPECT_THAT(restore(bystander_.inputs[0].dataIn.phyAddr, 16, own.get()),
              HasSubstr("another block's"));
  EXPECT_THAT(restore(kLowLimit, 16, unsealed.get()), HasSubstr("sealed"));
  EXPECT_THAT(restore(kLowLimit, 2 * PageSize(), own.get()), HasSubstr("of its size"));
  EXPECT_THAT(restore(kLowLimit, UINT64_MAX, own.get()), HasSubstr("no block had"));
  EXPECT_THAT(restore(0 - PageSize(), 16, own.get()), HasSubstr("no block had"));
  EXPECT_EQ(restore(kLowLimit, 16, own.get()), "");
}

TEST_F(LocalFrontendTest, AVersionMismatchSaysWhatToUpgrade) {
  EXPECT_THAT(RawClient(daemon_.address()).Greet(false, 0).message(),
              HasSubstr("upgrade the client"));
  EXPECT_THAT(RawClient(daemon_.address()).Greet(false, 99).message(),
              HasSubstr("upgrade the daemon"));
}

TEST_F(LocalFrontendTest, ASecondDaemonDoesNotTakeALiveSocket) {
  const Words second = {BuiltFile("bin/npud"), "--listen", daemon_.address(), "--state-dir",
                        daemon_.folder()};
  EXPECT_EQ(Child(second).Wait(), 1);
  fs::remove(daemon_.folder() / "npud.sock.lock");
  EXPECT_EQ(Child(second).Wait(), 1);
  EXPECT_EQ(daemon_.Status().clients_size(), 1);
}

TEST(LocalFrontend, SigtermEndsRunningJobsAndRemovesTheSocket) {
  Daemon daemon("drain-limit = 1");
  setenv("NPUD_RECONNECT_TIMEOUT", "0", 1);
  Child client([] { Must(TY_NPU_SysInit()), Must(Program("gate").NewCall().Forward()); });
  ASSERT_TRUE(Eventually([&] { return daemon.Status().devices(0).load().unfinished() == 1; }));
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  EXPECT_EQ(client.Wait(), 1);
  EXPECT_FALSE(fs::exists(daemon.folder() / "npud.sock"));
}

TEST(LocalFrontend, IsOpenToOtherUsersOnlyThroughItsGroupAndKeepsThemApart) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
  constexpr gid_t kGroup = 4242;
  const auto as_user = [](gid_t group, const std::function<void()>& body) {
    return Child([&] {
             Must(setgroups(1, &group) + setgid(4000) + setuid(4000));
             body();
           })
        .Wait();
  };
  const auto connect = [] { Must(TY_NPU_SysInit()); };
  const Daemon closed;
  fs::permissions(closed.folder(), fs::perms::all);
  EXPECT_EQ(as_user(getgid(), connect), 1);

  const Daemon open("socket-group = 4242\n[[rule]]\ngroup = 4242\nweight = 7");
  fs::permissions(open.folder(), fs::perms::all);
  EXPECT_EQ(as_user(kGroup + 1, connect), 1);
  const T_TY_Mem roots = Allocate(1);
  EXPECT_EQ(as_user(kGroup,
                    [&] {
                      connect();
                      const auto clients = open.Status().clients();
                      if (clients.size() != 1 || clients[0].weight() != 7)
                        throw std::runtime_error("wrong clients");
                      if (FH_SYS_Mmap64(roots.phyAddr, 1) != nullptr)
                        throw std::runtime_error("mapped root's block");
                    }),
            0);
  FH_SYS_CloseFd();
}

}  // namespace
}  // namespace npud::testing
