// Kills and stops workers, and clients of all three APIs, local and remote, at random while the
// daemon restarts, and checks every result. The arguments are the seconds to run for, and a seed.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <numeric>
#include <print>
#include <random>
#include <thread>

#include "acl/acl.h"
#include "aclnnop/aclnn_neg.h"
#include "tests/support/graph.h"
#include "tests/support/matrices.h"

namespace npud::testing {
namespace {

using namespace std::chrono_literals;
using Random = std::mt19937;
using Round = std::function<void(Random&)>;

// A kind is one API, used locally or remotely. Each kind has one client that is killed, and one
// that never is, so that a hang shows.
constexpr size_t kKinds = 6;
constexpr size_t kClients = 2 * kKinds;
constexpr Duration kHang = 60s;

struct Board {
  std::array<std::atomic<uint64_t>, kClients> rounds;  // This counts the correct rounds.
  // This counts the rounds that failed with an error that blames a restart.
  std::atomic<uint64_t> interrupted;
  std::atomic<uint64_t> faults;
};

void Expect(bool holds) {
  if (!holds) throw std::runtime_error("WRONG RESULT");
}

std::vector<float> Scramble(float* values, Random& random) {
  std::vector<float> negated(4);
  for (float& each : negated) each = -(*values++ = static_cast<float>(random() % 1000 + 1));
  return negated;
}

Round TyNpu() {
  Must(TY_NPU_SysInit());
  const Program negate("negate");
  return [calls = std::vector{negate.NewCall(), negate.NewCall(), negate.NewCall()},
          product = Matrices(64, 512, 512)](Random& random) mutable {
    std::array<float, 4> heap{};
    Call in_place = calls[0];
    in_place.out() = in_place.in();
    Call ordinary = calls[1];
    ordinary.in() = OnHeap(heap.data(), sizeof heap);
    std::array jobs = {in_place, ordinary, calls[2]};
    std::vector<std::vector<float>> expected;
    int32_t failure = 0;
    for (Call& job : jobs) {
      expected.push_back(Scramble(View(job.in()).data(), random));
      job.job = 0;
      const int32_t code = random() % 2 == 0 ? job.Forward(random() % 2) : job.Start(random() % 2);
      failure = code != 0 ? code : failure;
    }
    heap = {};
    for (const Call& job : jobs) {
      const int32_t code = job.job != 0 ? job.Wait() : 0;
      failure = code != 0 ? code : failure;
    }
    Must(failure);
    for (size_t i = 0; i < jobs.size(); ++i) Expect(Values(jobs[i].out()) == expected[i]);

    const auto a = View<int8_t>(product.a.mem);
    const auto b = View<int8_t>(product.b.mem);
    a[random() % 512] = static_cast<int8_t>(random());
    Must(product.Multiply());
    Expect(View<int32_t>(product.c.mem)[0] ==
           std::inner_product(a.begin(), a.begin() + 512, b.begin(), 0));
    const T_TY_Mem fresh = Allocate(1 + random() % 100'000);
    Expect(std::exchange(View<uint8_t>(fresh).back(), 1) == 0);
    Must(FH_SYS_VmmFreeOne64(fresh.phyAddr));
  };
}

Round Xmedia() {
  Must(xmedia_cl_init());
  return [graph = std::make_shared<BoundGraph>("negate")](Random& random) {
    const std::vector<float> expected = Scramble(graph->in.data(), random);
    if (random() % 2 == 0) {
      Must(graph->Process());
    } else {
      xmedia_cl_event event = graph->Submit();
      const int32_t code = xmedia_cl_wait_for_events(1, &event);
      xmedia_cl_release_event(event);
      Must(code);
    }
    Expect(std::equal(expected.begin(), expected.end(), graph->out.data()));
  };
}

Round AscendCl() {
  aclInit(nullptr);  // This fails harmlessly the second time.
  Must(aclrtSetDevice(0));
  return [](Random& random) {
    std::array<float, 4> values{};
    const std::vector<float> expected = Scramble(values.data(), random);
    const int64_t count = values.size();
    void* device = nullptr;
    Must(aclrtMalloc(&device, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    const std::shared_ptr<aclTensor> tensor(
        aclCreateTensor(&count, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &count, 1, device),
        [device](aclTensor* made) {
          aclrtSynchronizeStream(nullptr);
          aclDestroyTensor(made);
          aclrtFree(device);
        });
    Must(aclrtMemcpy(device, sizeof values, values.data(), sizeof values,
                     ACL_MEMCPY_HOST_TO_DEVICE));
    for (uint32_t left = random() % 4 * 2 + 1; left > 0; --left) {
      uint64_t workspace = 0;
      aclOpExecutor* executor = nullptr;
      Must(aclnnInplaceNegGetWorkspaceSize(tensor.get(), &workspace, &executor));
      Must(aclnnInplaceNeg(nullptr, workspace, executor, nullptr));
    }
    Must(aclrtSynchronizeStream(nullptr));
    Must(aclrtMemcpy(values.data(), sizeof values, device, sizeof values,
                     ACL_MEMCPY_DEVICE_TO_HOST));
    Expect(std::equal(expected.begin(), expected.end(), values.begin()));
  };
}

[[noreturn]] void Play(size_t client, uint32_t seed, Board& board) {
  npud_print_errors(0);
  Random random(seed);
  for (Round round;; std::this_thread::sleep_for(1ms * (random() % 60))) {
    try {
      if (!round) round = std::array{TyNpu, Xmedia, AscendCl}[client % 3]();
      round(random);
      ++board.rounds[client];
    } catch (const std::exception& exception) {
      const std::string_view message = exception.what();
      const auto has = [&](std::string_view words) { return message.contains(words); };
      const bool excused = has("has gone") || has("went with the daemon") ||
                           has("no daemon answers") || has("is stopping");
      ++(excused ? board.interrupted : board.faults);
      if (!excused) std::print(stderr, "client {}: {}\n", client, message);
    }
  }
}

class Chaos {
 public:
  explicit Chaos(uint32_t seed) : random_(seed) {}

  // The first and the last phase each keep one daemon running, so that its leaks add up.
  bool Run(Duration span) {
    InjectFaults(span / 10, /*restarts=*/false);
    const Footprint before = Settle();
    InjectFaults(span * 7 / 10, /*restarts=*/true);
    InjectFaults(span / 5, /*restarts=*/false);
    Footprint after = Settle();
    const bool level = Eventually([&] {
      after = Footprint(daemon_.pid());
      return after.Within(before, kSpareThreads) &&
             (Sanitized() || after.heap_mib < before.heap_mib + 16);
    });
    std::println(
        "{} client kills, {} stops, {} worker kills, {} daemon kills, {} graceful restarts", kills_,
        stops_, worker_kills_, daemon_kills_, upgrades_);
    std::println("{} rounds right, {} ended by a restart with an error, {} faults",
                 std::accumulate(board_.rounds.begin(), board_.rounds.end(), uint64_t{0}),
                 board_.interrupted.load(), board_.faults.load());
    for (const auto& [when, is] : {std::pair("before", before), {"after", after}})
      std::println("{}: {} descriptors, {} threads, {} mappings, {:.1f} MiB", when, is.descriptors,
                   is.threads, is.mappings, is.heap_mib);
    return level && board_.faults == 0;
  }

 private:
  void Spawn(size_t client) {
    clients_[client].emplace([&, seed = random_()] {
      const bool remote = client % kKinds >= 3;
      setenv("NPUD_ADDRESS", (remote ? daemon_.network_address() : daemon_.address()).c_str(), 1);
      Play(client, seed, board_);
    });
  }

  void InjectFaults(Duration span, bool restarts) {
    for (size_t client = 0; client < kClients; ++client) {
      if (!clients_[client]) Spawn(client);
    }
    for (const Time end = Clock::now() + span; Clock::now() < end;) {
      const Child& stopped = *clients_[random_() % kClients];
      const bool stops = random_() % 2 == 0;
      if (stops) stopped.Signal(SIGSTOP);
      stops_ += stops ? 1 : 0;
      const Descriptor worker = PickWorker();
      SignalWorker(worker, SIGSTOP);
      std::this_thread::sleep_for(1ms * (random_() % 600));
      const bool kills_worker = random_() % 3 != 0;
      if (SignalWorker(worker, kills_worker ? SIGKILL : SIGCONT) && kills_worker) ++worker_kills_;
      if (restarts && (random_() % 12 == 0 || daemon_kills_ == 0)) Restart();
      stopped.Signal(SIGCONT);
      Kill(kKinds + random_() % kKinds);
      CheckProgress();
    }
  }

  // Returns a descriptor, since the worker may end and its id go to another process.
  Descriptor PickWorker() {
    const std::vector<pid_t> workers = daemon_.Workers();
    if (workers.empty()) return {};
    return Descriptor(
        static_cast<int>(syscall(SYS_pidfd_open, workers[random_() % workers.size()], 0)));
  }

  static bool SignalWorker(const Descriptor& worker, int number) {
    return syscall(SYS_pidfd_send_signal, worker.get(), number, nullptr, 0) == 0;
  }

  void Kill(size_t client) {
    clients_[client]->Signal(SIGKILL);
    if (clients_[client]->Wait() != 128 + SIGKILL) throw std::runtime_error("a client has crashed");
    ++kills_;
    Spawn(client);
  }

  void Restart() {
    if (random_() % 4 == 0) {
      if (daemon_.Stop(SIGTERM) != 0) throw std::runtime_error("the daemon did not stop cleanly");
      ++upgrades_;
    } else {
      // Jobs pile up in a paused daemon.
      if (random_() % 2 == 0) daemon_.Pause();
      std::this_thread::sleep_for(1ms * (random_() % 50));
      if (daemon_.Stop(SIGKILL) != 128 + SIGKILL)
        throw std::runtime_error("the daemon has crashed");
      ++daemon_kills_;
    }
    daemon_.Start();
  }

  void CheckProgress() {
    for (size_t client = 0; client < kKinds; ++client) {
      auto& [rounds, time] = progress_[client];
      if (rounds != board_.rounds[client] || time == Time{})
        progress_[client] = {board_.rounds[client], Clock::now()};
      if (Clock::now() - time > kHang)
        throw std::runtime_error(std::format("client {} hangs", client));
    }
  }

  // Checks that each client makes progress, ends them all, and returns the idle daemon's footprint.
  Footprint Settle() {
    for (size_t client = 0; client < kClients; ++client) {
      const uint64_t rounds = board_.rounds[client];
      if (!Eventually([&] { return board_.rounds[client] > rounds; }))
        throw std::runtime_error(std::format("client {} hangs", client));
    }
    for (auto& client : clients_) client.reset();
    if (!Eventually([&] {
          const auto status = daemon_.Status();
          return status.pool().used_bytes() == 0 && status.clients().empty() &&
                 status.models().empty();
        }))
      throw std::runtime_error("the daemon keeps something: " + daemon_.Status().DebugString());
    // A load replaces the zygote, if that was killed.
    MustSucceed(Child([] { Must(TY_NPU_SysInit()), Program{"negate"}; }));
    if (!Eventually([&] { return daemon_.Workers().size() == 1; }))
      throw std::runtime_error("the daemon keeps workers");
    std::this_thread::sleep_for(200ms);
    return Footprint(daemon_.pid());
  }

  Random random_;
  Daemon daemon_;
  const Mapping memory_{-1, sizeof(Board), PROT_READ | PROT_WRITE, MAP_ANONYMOUS};
  Board& board_ = memory_.As<Board>();
  std::array<std::optional<Child>, kClients> clients_;
  std::array<std::pair<uint64_t, Time>, kKinds> progress_{};
  int kills_ = 0;
  int stops_ = 0;
  int worker_kills_ = 0;
  int daemon_kills_ = 0;
  int upgrades_ = 0;
};

}  // namespace
}  // namespace npud::testing

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: chaos SECONDS SEED");
  return npud::testing::Chaos(std::stoul(argv[2]))
                 .Run(npud::Duration(std::chrono::seconds(std::stoi(argv[1]))))
             ? 0
             : 1;
} catch (const std::exception& exception) {
  std::println(stderr, "{}", exception.what());
  return 1;
}
