#include "runtime/host/machine.h"
#include "server/api/handlers.h"
#include "server/monitoring/monitoring.h"

namespace npud {
namespace {

using v1::session::Status;
using Spans = std::vector<JobStats::Span>;

void Describe(const Usage& usage, Status::Usage& message) {
  message.set_jobs(usage.jobs);
  message.set_urgent_jobs(usage.urgent_jobs);
  message.set_failed(usage.failed);
  message.set_held_seconds(Seconds(usage.held));
  message.set_device_seconds(Seconds(usage.device_time));
  message.set_queued_seconds(Seconds(usage.queued));
  message.set_run_seconds(Seconds(usage.ran));
  message.set_preempted_seconds(Seconds(usage.preempted));
}

template <typename Counts>
double Holding(const Spans& running, const Counts& counts) {
  double seconds = 0;
  for (const JobStats::Span& span : running)
    seconds += counts(span) ? Seconds(span.ended - span.started) * span.cores : 0;
  return seconds;
}

void AddLanes(const JobStats& job_stats, const Spans& running, Status& status) {
  for (const int64_t bound : Histogram::kBoundsUs)
    status.add_bounds_seconds(static_cast<double>(bound) / 1e6);
  const auto lanes = job_stats.lanes();
  for (uint32_t device = 0; device < lanes.size(); ++device) {
    for (const Priority priority : kPriorities) {
      const JobStats::LaneStats& lane = lanes[device][priority];
      Status::Lane& message = *status.add_lanes();
      message.set_device(device);
      message.set_priority(static_cast<v1::Priority>(priority));
      Describe(lane.usage, *message.mutable_usage());
      message.mutable_usage()->set_holding_seconds(Holding(running, [&](const auto& span) {
        return span.device == device && span.priority == priority;
      }));
      message.set_refused(lane.refused);
      message.set_expired(lane.expired);
      message.set_cancelled(lane.cancelled);
      message.mutable_queued_counts()->Add(lane.queued.counts.begin(), lane.queued.counts.end());
      message.mutable_latency_counts()->Add(lane.latency.counts.begin(), lane.latency.counts.end());
    }
  }
}

void AddClient(const Client& client, const Spans& running, Status& status) {
  Scheduler& scheduler = client.runtime().scheduler();
  const Client::ResourceCounts resource_counts = client.resource_counts();
  const ClientAccount& account = client.account();
  const Identity& identity = *client.identity();
  Status::Client& message = *status.add_clients();
  message.set_id(static_cast<uint64_t>(account.id));
  message.set_name(client.name());
  message.set_identity(identity.name);
  message.set_pid(client.pid());
  message.set_uid(identity.uid);
  message.set_weight(identity.rights().weight);
  message.set_high_priority(identity.rights().high_priority);
  message.set_blocks(resource_counts.count<Block>());
  message.set_block_bytes(resource_counts.block_bytes);
  message.set_models(resource_counts.count<const Model>());
  message.set_tasks(resource_counts.count<Task>());
  message.set_waiting(scheduler.Waiting(account));
  Describe(scheduler.job_stats().UsageOf(*account.stats), *message.mutable_usage());
  message.mutable_usage()->set_holding_seconds(
      Holding(running, [&](const auto& span) { return span.stats == account.stats; }));
}

void AddModel(const ModelStore::Entry& entry, Status& status) {
  Status::Model& model = *status.add_models();
  model.set_size_bytes(entry.size);
  for (uint32_t device = 0; device < entry.fallbacks.size(); ++device) {
    const std::vector<std::string>& types = entry.fallbacks[device];
    if (types.empty()) continue;
    Status::Fallback& fallback = *model.add_fallbacks();
    fallback.set_device(device);
    if (status.sees_all()) fallback.mutable_operators()->Add(types.begin(), types.end());
  }
  if (!status.sees_all()) return;
  model.set_sha256(entry.sha256);
  model.set_name(entry.name);
}

void AddWorkers(const Device& device, uint32_t id, Status& status) {
  const std::vector<std::string> layers = device.info().sandbox_layers;
  status.add_sandboxes()->mutable_layers()->Add(layers.begin(), layers.end());
  for (const WorkerInfo& info : device.Workers()) {
    Status::Worker& message = *status.add_workers();
    message.set_device(id);
    message.set_role(info.role);
    if (!status.sees_all()) continue;
    message.set_pid(info.pid);
    message.set_model(info.model);
    message.set_domain(Printable(info.domain));
  }
}

}  // namespace

Status GetStatus(Services& services, const Identity& asker) {
  Runtime& runtime = services.runtime;
  Status status;
  status.set_version(NPUD_VERSION);
  status.set_ready(services.ready);
  status.set_sees_all(asker.rights().monitors);
  status.set_full_preemption(MayRaiseThreads());
  const Pool::Usage pool = runtime.pool().usage();
  status.mutable_pool()->set_base(kPoolBase);
  status.mutable_pool()->set_size_bytes(pool.size);
  status.mutable_pool()->set_used_bytes(pool.used);
  status.mutable_pool()->set_blocks(pool.blocks);
  AddDevices(runtime, *status.mutable_devices());
  for (uint32_t id = 0; id < runtime.devices().size(); ++id)
    AddWorkers(*runtime.devices()[id], id, status);
  for (const ModelStore::Entry& entry : runtime.models().List()) AddModel(entry, status);

  const JobStats& job_stats = runtime.scheduler().job_stats();
  const Time now = Clock::now();
  const Spans running = job_stats.Running(now);
  status.set_uptime_seconds(Seconds(now - services.started));
  AddLanes(job_stats, running, status);
  for (const auto& client : runtime.clients()) {
    if (MaySee(asker, client->identity()->name)) AddClient(*client, running, status);
  }
  for (const JobStats::Program& program : job_stats.programs()) {
    if (!MaySee(asker, program.identity)) continue;
    Status::Program& message = *status.add_programs();
    message.set_name(program.name);
    message.set_identity(program.identity);
    Describe(program.usage, *message.mutable_usage());
  }
  if (asker.uid != Identity::kNoUser) {
    status.mutable_listeners()->Add(services.listeners.begin(), services.listeners.end());
    status.mutable_http_listeners()->Add(services.http_listeners.begin(),
                                         services.http_listeners.end());
  }
  return status;
}

}  // namespace npud
