#include "client/npuctl/activity.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace npud::npuctl {
namespace {

using Usage = Activity::Report::Usage;

struct Change {
  void Add(const Usage& before, const Usage& now) {
    jobs += static_cast<double>(now.jobs() - before.jobs());
    urgent_jobs += static_cast<double>(now.urgent_jobs() - before.urgent_jobs());
    held += now.held_seconds() - before.held_seconds();
    busy += std::max(0.0, now.held_seconds() + now.holding_seconds() - before.held_seconds() -
                              before.holding_seconds());
    billed += now.device_seconds() - before.device_seconds();
    queued += now.queued_seconds() - before.queued_seconds();
    ran += now.run_seconds() - before.run_seconds();
    preempted += now.preempted_seconds() - before.preempted_seconds();
  }

  Activity::Work Over(double seconds, double core_seconds) const {
    const double count = jobs > 0 ? jobs : NAN;
    return {std::min(1.0, busy / core_seconds),
            jobs / seconds,
            urgent_jobs / count,
            queued / count,
            ran / count,
            preempted / count};
  }

  double jobs = 0;
  double urgent_jobs = 0;
  double held = 0;
  double busy = 0;  // Unlike `held`, this includes the jobs that are still running.
  double billed = 0;
  double queued = 0;
  double ran = 0;
  double preempted = 0;
};

}  // namespace

Activity::Activity(const Report& before, const Report& now)
    : seconds(now.uptime_seconds() - before.uptime_seconds()) {
  double all_busy = 0;
  double all_offered = 0;
  for (const v1::Device& facts : now.devices()) {
    Device& device = devices.emplace_back();
    Change all;
    Change high;
    Change normal;
    for (int i = 0; i < now.lanes_size(); ++i) {
      const Report::Lane& lane = now.lanes(i);
      const Report::Lane& earlier = before.lanes().at(i);
      if (lane.device() != devices.size() - 1) continue;
      all.Add(earlier.usage(), lane.usage());
      (lane.priority() == v1::HIGH ? high : normal).Add(earlier.usage(), lane.usage());
      device.refused += lane.refused() - earlier.refused();
      device.expired += lane.expired() - earlier.expired();
      device.failed += lane.usage().failed() - earlier.usage().failed();
    }
    // A running job's time may be overestimated, so the capacity is at least the busy time.
    const double offered = std::max(seconds * facts.cores(), all.busy);
    device.all = all.Over(seconds, offered);
    device.high = high.Over(seconds, offered);
    device.normal = normal.Over(seconds, offered);
    device.taken = std::max(0.0, all.held - all.billed) / offered;
    all_busy += all.busy;
    all_offered += offered;
  }

  std::map<uint64_t, Usage> earlier;
  for (const Report::Client& client : before.clients()) earlier[client.id()] = client.usage();
  others_share = all_busy / all_offered;
  for (const Report::Client& client : now.clients()) {
    Change change;
    change.Add(earlier[client.id()], client.usage());
    clients.push_back({&client, change.Over(seconds, all_offered)});
    others_share = std::max(0.0, others_share - clients.back().work.share);
  }
  std::ranges::stable_sort(
      clients, [](const Client& a, const Client& b) { return a.work.share > b.work.share; });
}

}  // namespace npud::npuctl
