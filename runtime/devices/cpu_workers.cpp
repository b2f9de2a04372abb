#include "runtime/devices/cpu_workers.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "runtime/host/machine.h"

namespace npud {
namespace {

using namespace std::chrono_literals;

// A new runner costs a job about a millisecond, and cold caches. Urgent ones are kept for longer.
constexpr PerPriority<Duration> kIdleTime{{10s, 5min}};
constexpr Duration kCrowdedIdleTime = 100ms;

// More threads pay only for a longer run. A runner's first run, which is its second call, also
// takes its page faults.
constexpr Duration kWorthWidening = 100us;
constexpr Duration kWorthWideningAtOnce = 5ms;

// A runner is replaced rather than keep a larger staging area than this.
constexpr size_t kMaxIdleStaging = 256U << 20U;

// The engine's allocator rounds sizes up, and the worker needs some memory of its own.
uint64_t WithMargin(uint64_t job_memory) { return job_memory + job_memory / 8 + (16U << 20U); }

}  // namespace

ModelDescription CpuWorkers::Load(const std::stop_token& stop_token) {
  ModelDescription description;
  const Lock lock(forking_);
  template_ = OpenModel({"template", sha256_}, {}, stop_token, &description);
  return description;
}

WorkerSource::Loan CpuWorkers::Acquire(const Lease& lease, Use use) {
  if (use == Use::kDiagnostics) {
    ModelCache::Entry scratch = cache_.NewScratchFolder();
    auto connection = OpenModel({"diagnostics", sha256_, std::string(lease.domain)}, scratch.folder,
                                lease.stop_token);
    connection->SetPriority(lease.priority);
    return {.connection = std::move(connection),
            .scratch = Cleanup([scratch = std::move(scratch)] {})};
  }
  {
    const Lock lock(mutex_);
    auto best = idle_.end();
    for (auto runner = idle_.begin(); runner != idle_.end(); ++runner) {
      const bool fits = runner->priority == lease.priority && runner->cores <= lease.cores &&
                        runner->connection->process()->info().domain == lease.domain;
      if (fits && (best == idle_.end() || runner->cores >= best->cores)) best = runner;
    }
    if (best != idle_.end()) {
      Loan loan{std::move(best->connection), best->cores};
      idle_.erase(best);
      return loan;
    }
  }
  return {StartRunner({.priority = lease.priority, .domain = lease.domain}), 1};
}

void CpuWorkers::Release(Loan loan, const Lease& lease) {
  WorkerConnection& connection = *loan.connection;
  if (lease.worker_time != nullptr) *lease.worker_time += connection.TakeCpuTime();
  if (loan.cores == 0 || connection.regions().staging_size() > kMaxIdleStaging) return;
  if (lease.cores > loan.cores &&
      connection.call_time() > (connection.calls() > 2 ? kWorthWidening : kWorthWideningAtOnce))
    StartWideRunner(lease);
  AddIdle(std::move(loan.connection), lease.priority, loan.cores);
}

size_t CpuWorkers::EndIdleRunners(bool crowded) {
  std::vector<std::unique_ptr<WorkerConnection>> ended;  // They are killed outside the lock.
  const Time now = Clock::now();
  const Lock lock(mutex_);
  for (IdleRunner& runner : idle_) {
    if (now - runner.since > (crowded ? kCrowdedIdleTime : kIdleTime[runner.priority]))
      ended.push_back(std::move(runner.connection));
  }
  std::erase_if(idle_, [](const IdleRunner& runner) { return !runner.connection; });
  return idle_.size();
}

// Returns a fork of the zygote that has the model open. Without a `scratch` folder it is a
// template.
std::unique_ptr<WorkerConnection> CpuWorkers::OpenModel(WorkerInfo info,
                                                        const std::filesystem::path& scratch,
                                                        const std::stop_token& stop_token,
                                                        ModelDescription* description) {
  std::unique_ptr<WorkerConnection> connection = zygote_.Fork(std::move(info));
  // A runner inherits this limit, and then gets a lower one.
  connection->process()->LimitMemory(UsableMemory() + WithMargin(zygote_.limits().job_memory));
  if (scratch.empty()) {
    Confine(*connection, worker::Confine::TEMPLATE, {files_.folder});
  } else {
    Confine(*connection, worker::Confine::WRITER, {files_.folder}, {scratch});
  }
  worker::LoadModel& request = *connection->NewRequest().mutable_load();
  request.set_folder(files_.folder);
  request.set_scratch_folder(scratch);
  const worker::Reply& reply = CallToLoad(*connection, zygote_.limits(), stop_token);
  if (description != nullptr) *description = ReadModel(reply);
  return connection;
}

std::unique_ptr<WorkerConnection> CpuWorkers::StartRunner(const Lease& lease) {
  std::unique_ptr<WorkerConnection> runner;
  {
    const Lock lock(forking_);
    // Others may be waiting for the template too, so this job's client cannot end its load.
    if (!template_->process()->alive()) template_ = OpenModel({"template", sha256_}, {}, {});
    runner = zygote_.host().Branch(*template_, worker::Branch::FINAL_PROCESS,
                                   {"runner", sha256_, std::string(lease.domain)});
  }
  runner->SetPriority(lease.priority);
  runner->NewRequest(0, lease).set_warm_up(true);
  CallToLoad(*runner, zygote_.limits(), {});
  runner->TakeCpuTime();
  runner->process()->LimitMemory(WithMargin(zygote_.limits().job_memory));
  return runner;
}

void CpuWorkers::StartWideRunner(const Lease& lease) {
  if (widening_.exchange(true)) return;
  background_.Post([weak = weak_from_this(), priority = lease.priority, cores = lease.cores,
                    domain = std::string(lease.domain)] {
    const auto self = weak.lock();
    if (!self) return;
    try {
      const Lease wide{.priority = priority, .cores = cores, .domain = domain};
      self->AddIdle(RepeatIfKilled([&] { return self->StartRunner(wide); }), priority, cores);
      self->widening_ = false;
    } catch (const std::exception& exception) {
      // The flag stays set, so that no job asks again.
      spdlog::warn("a model will run on fewer cores than it could: {}", exception.what());
    }
  });
}

void CpuWorkers::AddIdle(std::unique_ptr<WorkerConnection> connection, Priority priority,
                         uint32_t cores) {
  const Time now = Clock::now();
  const Lock lock(mutex_);
  idle_.push_back({std::move(connection), priority, cores, now});
}

}  // namespace npud
