#include "client/npuctl/commands.h"

#include <nlohmann/json.hpp>

#include <format>

#include "client/core/transport/connection.h"
#include "client/npuctl/units.h"
#include "proto/base/files.h"

namespace npud::npuctl {
namespace {

using Json = nlohmann::ordered_json;
using Report = v1::session::Status;

constexpr uint32_t kNoUser = UINT32_MAX;

// A daemon that predates workers reports no sandbox.
std::vector<std::string> SandboxOf(const Report& status, int device) {
  if (device >= status.sandboxes_size()) return {};
  return {status.sandboxes(device).layers().begin(), status.sandboxes(device).layers().end()};
}

std::string WorkersText(const Report& status) {
  constexpr std::string_view kRow = "{:>7}  {:>6}  {:<11}  {:<12.12}  {}\n";
  std::string text = "\n" + std::format(kRow, "PID", "DEVICE", "WORKER", "MODEL", "FOR");
  for (const auto& worker : status.workers()) {
    text += std::format(kRow, worker.pid() != 0 ? std::to_string(worker.pid()) : "-",
                        worker.device(), worker.role(), worker.model(), worker.domain());
  }
  return text;
}

std::string AsJson(const Report& status, const std::string& address) {
  const Report::Pool& pool = status.pool();
  Json json = {
      {"version", status.version()},
      {"address", Printable(address)},
      {"listeners", std::vector(status.listeners().begin(), status.listeners().end())},
      {"http_listeners",
       std::vector(status.http_listeners().begin(), status.http_listeners().end())},
      {"preemption", status.full_preemption() ? "full" : "partial"},
      {"pool",
       {{"size_bytes", pool.size_bytes()},
        {"used_bytes", pool.used_bytes()},
        {"blocks", pool.blocks()}}},
      {"devices", Json::array()},
      {"models", Json::array()},
      {"clients", Json::array()},
      {"workers", Json::array()},
  };
  for (const auto& device : status.devices()) {
    const v1::DeviceLoad& load = device.load();
    json["devices"].push_back(
        {{"id", json["devices"].size()},
         {"name", device.name()},
         {"engine", device.engine()},
         {"cores", device.cores()},
         {"memory_budget_bytes", device.memory_budget_bytes()},
         {"memory_used_bytes", device.memory_used_bytes()},
         {"queue_depth", load.depth()},
         {"waiting", load.waiting()},
         {"unfinished", load.unfinished()},
         {"rate", load.rate()},
         {"sandbox", SandboxOf(status, static_cast<int>(json["devices"].size()))}});
  }
  for (const auto& model : status.models()) {
    Json fallbacks = Json::array();
    for (const auto& each : model.fallbacks())
      fallbacks.push_back({{"device", each.device()}, {"operators", each.operators()}});
    json["models"].push_back({{"sha256", model.sha256()},
                              {"name", model.name()},
                              {"size_bytes", model.size_bytes()},
                              {"cpu_fallbacks", fallbacks}});
  }
  for (const auto& client : status.clients()) {
    json["clients"].push_back({{"name", client.name()},
                               {"identity", client.identity()},
                               {"pid", client.pid() != 0 ? Json(client.pid()) : Json()},
                               {"uid", client.uid() != kNoUser ? Json(client.uid()) : Json()},
                               {"weight", client.weight()},
                               {"high_priority", client.high_priority()},
                               {"blocks", client.blocks()},
                               {"block_bytes", client.block_bytes()},
                               {"models", client.models()},
                               {"tasks", client.tasks()},
                               {"jobs", client.usage().jobs()},
                               {"device_seconds", client.usage().device_seconds()}});
  }
  for (const auto& worker : status.workers()) {
    json["workers"].push_back({{"pid", worker.pid() != 0 ? Json(worker.pid()) : Json()},
                               {"device", worker.device()},
                               {"role", worker.role()},
                               {"model", worker.model()},
                               {"domain", worker.domain()}});
  }
  return json.dump(2) + "\n";
}

std::string AsText(const Report& status, const std::string& address) {
  std::string text = std::format("npud {} at {}\n", status.version(), Printable(address));
  text +=
      status.full_preemption()
          ? "preemption: full\n"
          : "preemption: partial, since the daemon may not raise its threads' priority. For full\n"
            "  preemption give it CAP_SYS_NICE, or a nice limit of -20 (systemd: LimitNICE=-20).\n";
  for (const std::string& listener : status.listeners()) {
    if (listener != address) text += std::format("also at {}\n", Printable(listener));
  }
  for (const std::string& listener : status.http_listeners())
    text += std::format("HTTP at {}\n", listener);
  text += std::format("pool: {} of {} used, in {} blocks\n", SizeText(status.pool().used_bytes()),
                      SizeText(status.pool().size_bytes()), status.pool().blocks());

  constexpr std::string_view kDeviceRow = "{:<6}  {:<8}  {:>5}  {:>7}  {:>7}  {:>5}  {:>4}  {}\n";
  text += "\n" + std::format(kDeviceRow, "DEVICE", "KIND", "CORES", "RUNNING", "WAITING", "DEPTH",
                             "LOAD", "ENGINE");
  for (int id = 0; const auto& device : status.devices()) {
    const v1::DeviceLoad& load = device.load();
    text += std::format(kDeviceRow, id++, device.name(), device.cores(),
                        load.unfinished() - load.waiting(), load.waiting(), load.depth(),
                        std::format("{:.0f}%", load.rate()), device.engine());
    text += std::format("        sandbox: {}\n", Join(SandboxOf(status, id - 1), ", "));
    if (device.memory_budget_bytes() > 0)
      text += std::format("        memory: {} of {}\n", SizeText(device.memory_used_bytes()),
                          SizeText(device.memory_budget_bytes()));
  }

  constexpr std::string_view kModelRow = "{:<12.12}  {:>10}  {}\n";
  if (!status.models().empty()) text += "\n" + std::format(kModelRow, "MODEL", "SIZE", "NAME");
  for (const auto& model : status.models()) {
    text += std::format(kModelRow, model.sha256(), SizeText(model.size_bytes()), model.name());
    for (const auto& each : model.fallbacks())
      text += std::format("  device {} leaves part of it to the CPU: {}\n", each.device(),
                          Join(each.operators(), ", "));
  }

  constexpr std::string_view kClientRow =
      "{:>7}  {:>6}  {:>6}  {:>6}  {:>10}  {:>6}  {:>9}  {:>8}  {}\n";
  if (!status.clients().empty()) {
    text += "\n" + std::format(kClientRow, "PID", "UID", "WEIGHT", "URGENT", "MEMORY", "MODELS",
                               "JOBS", "CORE-S", "CLIENT");
  }
  for (const auto& client : status.clients()) {
    text += std::format(
        kClientRow, client.pid() != 0 ? std::to_string(client.pid()) : "-",
        client.uid() != kNoUser ? std::to_string(client.uid()) : "-", client.weight(),
        client.high_priority() ? "may" : "denied", SizeText(client.block_bytes()), client.models(),
        client.usage().jobs(), std::format("{:.2f}", client.usage().device_seconds()),
        client.uid() != kNoUser ? client.name()
                                : std::format("{} ({})", client.name(), client.identity()));
  }
  return text + WorkersText(status);
}

}  // namespace

std::string Status(bool json) {
  client::Channel channel(/*observer=*/true);
  return (json ? AsJson : AsText)(channel.GetStatus(), channel.address());
}

std::string SaveTrace(const std::string& path) {
  client::Channel::Request request;
  request.mutable_get_trace();
  WriteFile(path, client::Connection().channel().Call(std::move(request)).response.trace());
  return std::format("wrote {}; open it in Perfetto\n", Printable(path));
}

}  // namespace npud::npuctl
