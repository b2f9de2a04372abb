#include "tests/bench/crowd.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "proto/base/posix.h"

namespace npud::bench {
namespace {

using namespace std::chrono_literals;

struct Board {
  std::atomic<int> ready;
  std::atomic<uint32_t> go;
  std::atomic<Time> start;
  std::atomic<Time> end;
  std::atomic<int> finished;
  std::array<std::atomic<double>, 4> jobs;  // There is one count for each role.
  std::atomic<size_t> sample_count;
  std::array<double, 16384> samples;
};

void Play(const Role& role, std::atomic<double>& jobs, Board& board) {
  const Role::Job job = role.prepare();
  job();
  ++board.ready;
  while (board.go == 0) FutexWait(board.go, 0, 1s);
  bool finished = false;
  for (Time next = Clock::now();; next = std::max(next + role.period, Clock::now())) {
    if (role.period > 0s) std::this_thread::sleep_until(next);
    const Time begun = Clock::now();
    job();
    const Time now = Clock::now();
    const Time start = board.start;
    if (now < start || finished) continue;
    // A job counts by its part within the span, since slow jobs side by side end in bunches.
    const Time end = board.end;
    const double latency = Microseconds(now - begun);
    jobs += std::max(0.0, Microseconds(std::min(now, end) - std::max(begun, start)) / latency);
    if (role.period > 0s) board.samples.at(board.sample_count++) = latency;
    finished = now >= end;
    if (finished) ++board.finished;
  }
}

}  // namespace

Tally Measure(const std::vector<Role>& roles, Duration span, const testing::Daemon* daemon,
              const std::function<void()>& at_end) {
  const Mapping memory(-1, sizeof(Board), PROT_READ | PROT_WRITE, MAP_ANONYMOUS);
  auto& board = memory.As<Board>();
  board.start = kNever;
  std::vector<testing::Child> clients;
  std::map<uint32_t, size_t> role_of;
  int threads = 0;
  for (size_t i = 0; i < roles.size(); ++i) {
    for (int process = 0; process < roles[i].processes; ++process) {
      clients.emplace_back([&] {
        std::vector<std::jthread> players(roles[i].threads);
        for (auto& player : players)
          player = std::jthread([&] { Play(roles[i], board.jobs.at(i), board); });
      });
      role_of[clients.back().pid()] = i;
      threads += roles[i].threads;
    }
  }
  if (!testing::Eventually([&] { return board.ready == threads; }))
    throw std::runtime_error("the clients did not start");
  board.go = 1;
  FutexWake(board.go);
  std::this_thread::sleep_for(700ms);

  Tally tally;
  tally.device_seconds.resize(roles.size());
  const auto add_device_time = [&](double sign) {
    if (daemon == nullptr) return;
    const v1::session::Status status = daemon->Status();
    for (const auto& client : status.clients()) {
      if (role_of.contains(client.pid()))
        tally.device_seconds[role_of[client.pid()]] += sign * client.usage().device_seconds();
    }
  };
  add_device_time(-1);
  const Time start = Clock::now();
  board.end = start + span;
  board.start = start;
  std::this_thread::sleep_until(start + span + 1ms);
  add_device_time(1);
  if (!testing::Eventually([&] { return board.finished == threads; }))
    throw std::runtime_error("a client is stuck");

  for (size_t i = 0; i < roles.size(); ++i) {
    tally.jobs_per_second.push_back(board.jobs.at(i) / Microseconds(span) * 1e6);
  }
  for (size_t i = 0; i < board.sample_count; ++i) tally.paced.Add(board.samples.at(i));
  for (const auto& client : clients) tally.memory_mib += testing::PssInMib(client.pid());
  if (daemon != nullptr) tally.memory_mib += daemon->MemoryInMib();
  at_end();
  for (const auto& client : clients) client.Signal(SIGKILL);
  return tally;
}

}  // namespace npud::bench
