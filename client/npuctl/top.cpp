// Implements `npuctl top`.

#include <nlohmann/json.hpp>

#include <format>

#include "client/core/transport/channel.h"
#include "client/npuctl/activity.h"
#include "client/npuctl/commands.h"
#include "client/npuctl/screen.h"
#include "client/npuctl/units.h"

namespace npud::npuctl {
namespace {

using Json = nlohmann::ordered_json;
using Report = Activity::Report;

// Returns sentences that explain why jobs are slow or failing.
std::vector<std::string> Findings(const Report& status, const Activity& activity) {
  std::vector<std::string> findings;
  if (!status.ready()) findings.emplace_back("The daemon is stopping.");
  for (size_t id = 0; const Activity::Device& device : activity.devices) {
    const auto say = [&]<typename... Values>(FormatString<Values...> format,
                                             const Values&... values) {
      findings.push_back(std::format("Device {}: {}", id, Format(format, values...)));
    };
    for (const auto& [name, work] :
         {std::pair("urgent", device.high), std::pair("normal", device.normal)}) {
      if (work.queued > work.running && device.all.share > 0.8)
        say("it is saturated; {} jobs queue for {} and run for {}.", name, TimeText(work.queued),
            TimeText(work.running));
    }
    if (device.normal.preempted > device.normal.running / 4)
      say("normal jobs lose {} of their run to urgent ones.",
          PercentText(device.normal.preempted / device.normal.running));
    if (device.taken > 0.25)
      say("other processes take {} of its cores from running jobs.",
          PercentText(std::min(device.taken, 1.0)));
    if (!status.full_preemption() && device.high.share > 0 && device.normal.share > 0)
      say("preemption is partial; `npuctl status` says how to get it in full.");
    if (device.refused > 0) say("{} jobs were refused, since the queue was full.", device.refused);
    if (device.expired > 0) say("{} jobs missed their deadlines.", device.expired);
    if (device.failed > 0) say("{} jobs failed as they ran.", device.failed);
    ++id;
  }
  for (const auto& [facts, work] : activity.clients) {
    if (!facts->high_priority() && work.preempted > work.running / 4)
      findings.push_back(std::format("A rule denies high priority to {}.", facts->name()));
  }
  return findings;
}

Json ToJson(const Activity::Work& work) {
  return {{"share", work.share},
          {"jobs_per_second", work.jobs_per_second},
          {"urgent_part", work.urgent_part},
          {"queued_seconds", work.queued},
          {"running_seconds", work.running},
          {"preempted_seconds", work.preempted}};
}

std::string AsJson(const Report& status, const Activity& activity) {
  Json json = {
      {"seconds", activity.seconds},
      {"pool",
       {{"size_bytes", status.pool().size_bytes()}, {"used_bytes", status.pool().used_bytes()}}},
      {"devices", Json::array()},
      {"clients", Json::array()},
      {"others_share", activity.others_share},
      {"findings", Findings(status, activity)}};
  for (int id = 0; const Activity::Device& device : activity.devices) {
    const v1::Device& facts = status.devices(id);
    json["devices"].push_back({{"id", id++},
                               {"name", facts.name()},
                               {"busy", device.all.share},
                               {"waiting", facts.load().waiting()},
                               {"unfinished", facts.load().unfinished()},
                               {"refused", device.refused},
                               {"expired", device.expired},
                               {"failed", device.failed},
                               {"high", ToJson(device.high)},
                               {"normal", ToJson(device.normal)}});
  }
  for (const auto& [facts, work] : activity.clients) {
    Json client = {{"name", facts->name()},
                   {"identity", facts->identity()},
                   {"pid", facts->pid() != 0 ? Json(facts->pid()) : Json()},
                   {"waiting", facts->waiting()},
                   {"block_bytes", facts->block_bytes()}};
    client.update(ToJson(work));
    json["clients"].push_back(std::move(client));
  }
  return json.dump();
}

std::string AsText(const Report& status, const Activity& activity, const std::string& address) {
  std::string text =
      std::format("npud {} at {}\npool: {} of {}   models: {}   preemption: {}\n", status.version(),
                  Printable(address), SizeText(status.pool().used_bytes()),
                  SizeText(status.pool().size_bytes()), status.models_size(),
                  status.full_preemption() ? "full" : "partial");
  for (const std::string& finding : Findings(status, activity)) text += "! " + finding + "\n";

  constexpr std::string_view kRow = "{:>7} {:>5} {:>8} {:>8} {:>8} {:>9} {:>7} {:>6}  {}\n";
  const auto add_row = [&](const std::string& first, const Activity::Work& work,
                           const std::string& waiting, const std::string& last) {
    text += std::format(
        kRow, first, PercentText(work.share),
        std::format("{:.{}f}", work.jobs_per_second, work.jobs_per_second < 100 ? 1 : 0),
        TimeText(work.queued), TimeText(work.running), PercentText(work.preempted / work.running),
        waiting, PercentText(work.urgent_part), last);
  };
  const auto add_heading = [&](const char* first, const char* share, const char* last) {
    text += "\n" + std::format(kRow, first, share, "JOBS/S", "QUEUED", "RUNNING", "PREEMPTED",
                               "WAITING", "URGENT", last);
  };
  add_heading("DEVICE", "BUSY", "KIND");
  for (int id = 0; const Activity::Device& device : activity.devices) {
    const v1::Device& facts = status.devices(id);
    add_row(std::to_string(id++), device.all,
            std::format("{}/{}", facts.load().waiting(), facts.load().depth()),
            std::format("{} x{}", facts.name(), facts.cores()));
    add_row("high", device.high, "", "");
    add_row("normal", device.normal, "", "");
  }
  add_heading("PID", "SHARE", "CLIENT");
  for (const auto& [facts, work] : activity.clients) {
    add_row(facts->pid() != 0 ? std::to_string(facts->pid()) : "-", work,
            std::to_string(facts->waiting()),
            std::format("{} ({}, {})", facts->name(), facts->identity(),
                        SizeText(facts->block_bytes())));
  }
  if (activity.others_share >= 0.005) {
    text += std::format(kRow, "-", PercentText(activity.others_share), "", "", "", "", "", "",
                        status.sees_all() ? "(clients that have left)" : "(other users)");
  }
  return text;
}

}  // namespace

void Top(const TopOptions& options) {
  const Duration interval = DurationFromSeconds(options.interval);
  std::optional<client::Channel> channel(std::in_place, /*observer=*/true);
  Report before = channel->GetStatus();
  const bool endless = options.count == 0;
  const Screen screen(/*wants_terminal=*/endless && !options.json);
  // On a terminal the first view comes early, so that the screen is not empty for long.
  Duration pause = screen.on_terminal()
                       ? std::min<Duration>(interval, std::chrono::milliseconds(300))
                       : interval;
  for (int shown = 0; (endless || shown++ < options.count) &&
                      screen.WaitUntil(Clock::now() + std::exchange(pause, interval));) {
    try {
      if (!channel) {
        before = channel.emplace(/*observer=*/true).GetStatus();
        continue;
      }
      Report now = channel->GetStatus();
      const Activity activity(before, now);
      screen.Show(options.json ? AsJson(now, activity) : AsText(now, activity, channel->address()));
      before.Swap(&now);
    } catch (const Error& error) {
      if (!screen.on_terminal()) throw;
      channel.reset();
      screen.Show(std::format("{}\nStill trying. Press q to leave.", error.what()));
    }
  }
}

}  // namespace npud::npuctl
