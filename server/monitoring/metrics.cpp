#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>

#include "server/monitoring/monitoring.h"

namespace npud {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using v1::session::Status;
template <typename T>
using Numbers = google::protobuf::RepeatedField<T>;
using Labels = std::vector<ClientMetric::Label>;

class Metrics {
 public:
  void Gauge(const char* name, const char* help, const Labels& labels, double value) {
    Add(name, help, MetricType::Gauge, labels).gauge.value = value;
  }

  void Counter(const char* name, const char* help, const Labels& labels, double value) {
    Add(name, help, MetricType::Counter, labels).counter.value = value;
  }

  void Times(const char* name, const char* help, const Labels& labels,
             const Numbers<double>& bounds, const Numbers<uint64_t>& counts, double sum) {
    ClientMetric::Histogram& histogram = Add(name, help, MetricType::Histogram, labels).histogram;
    histogram.sample_sum = sum;
    for (int i = 0; i < counts.size(); ++i) {
      histogram.sample_count += counts[i];
      histogram.bucket.push_back(
          {histogram.sample_count, i < bounds.size() ? bounds[i] : HUGE_VAL});
    }
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& Add(const std::string& name, const char* help, MetricType type,
                    const Labels& labels) {
    auto family = std::ranges::find_if(families_, [&](auto& each) { return each.name == name; });
    if (family == families_.end()) family = families_.insert(family, {name, help, type});
    return family->metric.emplace_back(ClientMetric{labels});
  }

  std::vector<prometheus::MetricFamily> families_;
};

double Real(uint64_t count) { return static_cast<double>(count); }

void AddDevice(const v1::Device& device, const Labels& labels, Metrics& metrics) {
  const v1::DeviceLoad& load = device.load();
  metrics.Gauge("npud_device_cores", "Cores, or jobs that can run at once.", labels,
                device.cores());
  metrics.Gauge("npud_queue_depth", "The queue-depth setting.", labels, load.depth());
  metrics.Gauge("npud_jobs_waiting", "Admitted jobs that have not started.", labels,
                load.waiting());
  metrics.Gauge("npud_jobs_running", "Jobs that have started.", labels,
                load.unfinished() - load.waiting());
  metrics.Gauge("npud_queue_load_ratio", "Unfinished jobs over the queue depth, from 0 to 1.",
                labels, load.rate() / 100.0);
  if (device.memory_budget_bytes() == 0) return;
  metrics.Gauge("npud_device_memory_budget_bytes", "The device's own memory that npud may use.",
                labels, Real(device.memory_budget_bytes()));
  metrics.Gauge("npud_device_memory_used_bytes", "The device's own memory in use.", labels,
                Real(device.memory_used_bytes()));
}

void AddLane(const Status::Lane& lane, const Numbers<double>& bounds, Metrics& metrics) {
  const Labels labels = {{"device", std::to_string(lane.device())},
                         {"priority", lane.priority() == v1::HIGH ? "high" : "normal"}};
  const Status::Usage& usage = lane.usage();
  for (const auto& [outcome, count] :
       {std::pair("done", usage.jobs() - usage.failed()), std::pair("failed", usage.failed()),
        std::pair("refused", lane.refused()), std::pair("expired", lane.expired()),
        std::pair("cancelled", lane.cancelled())}) {
    metrics.Counter("npud_jobs_total", "Jobs that reached the scheduler, by how they ended.",
                    {labels[0], labels[1], {"outcome", outcome}}, Real(count));
  }
  metrics.Counter("npud_device_seconds_total",
                  "Cores times duration, less what urgent jobs and other processes took.", labels,
                  usage.device_seconds());
  metrics.Counter("npud_preempted_seconds_total", "Time that running jobs yielded to urgent ones.",
                  labels, usage.preempted_seconds());
  metrics.Times("npud_job_queue_seconds", "From a job's arrival to its start.", labels, bounds,
                lane.queued_counts(), usage.queued_seconds());
  metrics.Times("npud_job_latency_seconds", "From a job's arrival to its end.", labels, bounds,
                lane.latency_counts(), usage.queued_seconds() + usage.run_seconds());
}

}  // namespace

std::string MetricsOf(const Status& status) {
  Metrics metrics;
  metrics.Gauge("npud_build_info", "The daemon's version.", {{"version", status.version()}}, 1);
  metrics.Gauge("npud_uptime_seconds", "Since the daemon started.", {}, status.uptime_seconds());
  metrics.Gauge("npud_ready", "0 while it drains, or has hung.", {}, status.ready() ? 1 : 0);
  metrics.Gauge("npud_full_preemption", "1 if it may raise its threads' priority.", {},
                status.full_preemption() ? 1 : 0);
  metrics.Gauge("npud_pool_size_bytes", "The pool-size setting.", {},
                Real(status.pool().size_bytes()));
  metrics.Gauge("npud_pool_used_bytes", "Pool memory in use.", {},
                Real(status.pool().used_bytes()));
  metrics.Gauge("npud_pool_blocks", "Shared blocks.", {}, Real(status.pool().blocks()));
  metrics.Gauge("npud_models", "Loaded models.", {}, status.models_size());
  metrics.Gauge("npud_clients", "Connected clients that the scraper may see.", {},
                status.clients_size());
  for (int id = 0; id < status.devices_size(); ++id)
    AddDevice(status.devices(id), {{"device", std::to_string(id)}}, metrics);
  for (const Status::Lane& lane : status.lanes()) AddLane(lane, status.bounds_seconds(), metrics);
  for (const Status::Program& program : status.programs()) {
    const Labels labels = {{"client", program.name()}, {"identity", program.identity()}};
    metrics.Counter("npud_client_jobs_total", "Jobs run for the clients of this name.", labels,
                    Real(program.usage().jobs()));
    metrics.Counter("npud_client_device_seconds_total", "Device time of the clients of this name.",
                    labels, program.usage().device_seconds());
  }
  return metrics.text();
}

}  // namespace npud
