#include "server/config/config.h"

#include <sys/resource.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <format>
#include <numeric>
#include <ranges>

#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/base/files.h"
#include "runtime/host/machine.h"
#include "server/config/config_values.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

template <typename Target>
struct Setting {
  std::string name;
  void (*set)(Target& target, const std::string& value);
  std::string value_name{};
  std::string help{};
  bool repeatable = false;

  void Apply(Target& target, const std::string& value) const {
    set(target, value);
    if (!repeatable) target.given[name].clear();
    target.given[name].push_back(value);
  }
};

// Returns the settings. Each is both a command-line flag and a key of the configuration file.
std::vector<Setting<Config>> Settings() {
  using Value = const std::string&;
  constexpr uint32_t kMaxDepth = 65536;
  constexpr uint32_t kMax = 1U << 20U;
  return {
      {"listen", [](Config& c, Value v) { c.listen.push_back(ParseAddress(v)); }, "ADDR",
       "unix:PATH or HOST:PORT, for the client libraries and gRPC; repeatable", true},
      {"http", [](Config& c, Value v) { c.http.push_back(ParseNetworkAddress(v)); }, "HOST:PORT",
       "The status page, /metrics and the Open Inference Protocol over HTTP; repeatable", true},
      {"health", [](Config& c, Value v) { c.health.push_back(ParseNetworkAddress(v)); },
       "HOST:PORT", "gRPC health checks alone, without TLS or credentials, for probes; repeatable",
       true},
      {"models", [](Config& c, Value v) { c.models = fs::absolute(v); }, "DIR",
       "Serve NAME.onnx and NAME/VERSION/model.onnx from here; SIGHUP reloads them"},
      {"tls-cert", [](Config& c, Value v) { c.credentials.certificate = v; }, "FILE",
       "The certificate of the network listeners, in PEM"},
      {"tls-key", [](Config& c, Value v) { c.credentials.key = v; }, "FILE", "Its key"},
      {"tokens", [](Config& c, Value v) { c.credentials.tokens = v; }, "FILE",
       "Network callers' bearer tokens, a name and a token on each line"},
      {"client-ca", [](Config& c, Value v) { c.credentials.client_ca = v; }, "FILE",
       "Admit network callers with a certificate from this authority"},
      {"max-request-size", [](Config& c, Value v) { c.max_request_size = ParseSize(v); }, "SIZE",
       "Of one gRPC or HTTP request (default 2G)"},
      {"request-timeout", [](Config& c, Value v) { c.request_timeout = ParseSeconds(v, 1); },
       "SECONDS", "For one to arrive (default 60; ten times that for a model)"},
      {"drain-notice", [](Config& c, Value v) { c.drain_notice = ParseSeconds(v, 0); }, "SECONDS",
       "After SIGTERM, fail health checks but serve on for this long (default 0)"},
      {"drain-limit", [](Config& c, Value v) { c.drain_limit = ParseSeconds(v, 0); }, "SECONDS",
       "Then wait this long at most for admitted jobs (default 10)"},
      {"socket-group", [](Config& c, Value v) { c.socket_group = ParseGroup(v); }, "GROUP",
       "Open the sockets to this group, and not only to the daemon's user"},
      {"device", [](Config& c, Value v) { c.devices.push_back(ParseDevice(v)); }, "SPEC",
       "cpu[,cores=N] (default), cuda[:N][,jobs=N][,memory=SIZE][,tf32=true], "
       "vendor:LIBRARY[,npu=N][,jobs=N] or "
       "provider:NAME|FILE[,jobs=N][,hardware=npu|gpu|cpu][,KEY=VALUE]; repeatable, and the order "
       "gives the ids",
       true},
      {"pool-size", [](Config& c, Value v) { c.limits.pool_size = ParseSize(v); }, "SIZE",
       "Shared memory for all clients (default 2G, or half the memory if less)"},
      {"queue-depth", [](Config& c, Value v) { c.limits.queue_depth = ParseNumber(v, kMaxDepth); },
       "N", "Unfinished jobs that a device admits at each priority (default 64)"},
      {"client-memory", [](Config& c, Value v) { c.limits.client_memory = ParseSize(v); }, "SIZE",
       "Of the pool, for one client (default three quarters)"},
      {"job-memory", [](Config& c, Value v) { c.limits.job_memory = ParseSize(v); }, "SIZE",
       "The engine's working memory for one job (default 4G, or a quarter of the memory if less)"},
      {"max-clients", [](Config& c, Value v) { c.limits.clients = ParseNumber(v, kMax); }, "N",
       "In all (default 1024); a user may have three quarters, and a process a sixteenth"},
      {"max-blocks", [](Config& c, Value v) { c.limits.blocks = ParseNumber(v, kMax); }, "N",
       "In all (default 32768); a client may hold three quarters"},
      {"max-models", [](Config& c, Value v) { c.limits.models = ParseNumber(v, kMax); }, "N",
       "In all (default 1024); a client may hold three quarters"},
      {"max-tasks", [](Config& c, Value v) { c.limits.tasks = ParseNumber(v, kMax); }, "N",
       "Of one client (default 8192)"},
      {"max-jobs", [](Config& c, Value v) { c.limits.jobs = ParseNumber(v, kMaxOpenJobs); }, "N",
       "Uncollected jobs of one client (default and most 1024)"},
      {"max-model-size", [](Config& c, Value v) { c.limits.model_size = ParseSize(v); }, "SIZE",
       "Of one model's file (default and most 2000M)"},
      {"load-time-limit", [](Config& c, Value v) { c.limits.load_time = ParseSeconds(v, 1); },
       "SECONDS", "For preparing one model (default 120)"},
      {"run-time-limit", [](Config& c, Value v) { c.limits.run_time = ParseSeconds(v, 1); },
       "SECONDS", "For running one job (default 120)"},
      {"model-cache-size", [](Config& c, Value v) { c.limits.cache_size = ParseSize(v); }, "SIZE",
       "Of the prepared models in state-dir, apart from those in use (default 4G)"},
      {"state-dir", [](Config& c, Value v) { c.state_dir = v; }, "DIR",
       "Where prepared models are kept (default ~/.cache/npud; for root, /var/cache/npud)"},
      {"onnxruntime", [](Config& c, Value v) { c.onnxruntime = v; }, "FILE",
       "An ONNX Runtime library to use in place of the installed one"},
      {"log-level", [](Config& c, Value v) { c.log_level = ParseLogLevel(v); }, "LEVEL",
       "debug, info (default), warning (default with a command) or error"},
  };
}

struct RuleInFile {
  AccessRule rule;
  uint64_t quota = 0;
  Config::Values given;

  std::string holder() const {
    std::string text;
    for (const char* key : {"user", "group", "identity", "socket"}) {
      if (given.contains(key))
        text += std::format("{}{} {}", text.empty() ? "" : ", ", key, Printable(given.at(key)[0]));
    }
    return text.empty() ? "all clients" : text;
  }
};

std::vector<Setting<RuleInFile>> RuleSettings() {
  using Value = const std::string&;
  constexpr uint32_t kMaxWeight = 1000;
  return {
      {"user", [](RuleInFile& r, Value v) { r.rule.uid = ParseUser(v); }},
      {"group", [](RuleInFile& r, Value v) { r.rule.gid = ParseGroup(v); }},
      {"socket", [](RuleInFile& r, Value v) { r.rule.listener = ParseAddress(v); }},
      {"identity", [](RuleInFile& r, Value v) { r.rule.name = v; }},
      {"upload", [](RuleInFile& r, Value v) { r.rule.may_upload = ParseBool(v); }},
      {"weight", [](RuleInFile& r, Value v) { r.rule.weight = ParseNumber(v, kMaxWeight); }},
      {"memory-quota", [](RuleInFile& r, Value v) { r.quota = ParseSize(v); }},
      {"high-priority", [](RuleInFile& r, Value v) { r.rule.high_priority = ParseBool(v); }},
      {"isolate-blocks", [](RuleInFile& r, Value v) { r.rule.isolated = ParseBool(v); }},
      {"monitor", [](RuleInFile& r, Value v) { r.rule.monitors = ParseBool(v); }},
  };
}

template <typename... Values>
Error At(const toml::source_region& place, FormatString<Values...> format,
         const Values&... values) {
  return Error(Code::kInvalidArgument, "{}:{}: {}", *place.path, place.begin.line,
               Format(format, values...));
}

std::string ValueText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  throw Error(Code::kInvalidArgument, "write one string in quotes, whole number or boolean");
}

// A relative path in a file starts at that file's folder.
std::string PathIn(const toml::node& node) {
  return fs::absolute(*node.source().path).parent_path() / ValueText(node);
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    for (size_t j = 1, corner = row[0]++; j <= b.size(); ++j) {
      const size_t changed = corner + (std::tolower(letter) == b[j - 1] ? 0 : 1);
      corner = std::exchange(row[j], std::min({changed, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

template <typename Target>
std::string AdviceOn(std::string_view key, const std::vector<Setting<Target>>& settings) {
  const auto among = [key](const auto& others) {
    return std::ranges::any_of(others, [key](auto& each) { return each.name == key; });
  };
  if (among(Settings())) return "move it above the first [[rule]]";
  if (among(RuleSettings())) return "put it in a rule, under a line that says [[rule]]";
  for (const Setting<Target>& setting : settings) {
    if (EditDistance(key, setting.name) <= (setting.name.size() + 1) / 4)
      return std::format("did you mean {}?", setting.name);
  }
  return "the keys here are " +
         Join(settings | std::views::transform(&Setting<Target>::name), ", ");
}

template <typename Target>
void ApplyKey(const toml::key& key, const toml::node& node,
              const std::vector<Setting<Target>>& settings, Target& target) {
  const auto setting =
      std::ranges::find_if(settings, [&](auto& each) { return each.name == key.str(); });
  if (setting == settings.end())
    throw At(node.source(), "unknown key \"{}\"; {}", Printable(key.str()),
             AdviceOn(key.str(), settings));
  const auto apply = [&](const toml::node& item) {
    try {
      const bool path = setting->value_name == "FILE" || setting->value_name == "DIR";
      setting->Apply(target, path ? PathIn(item) : ValueText(item));
    } catch (const Error& error) {
      throw At(item.source(), "{}: {}", setting->name, error.what());
    }
  };
  if (!setting->repeatable || !node.is_array()) return apply(node);
  for (const toml::node& item : *node.as_array()) apply(item);
}

void ReadRules(const toml::node& node, Config& config) {
  if (!node.is_array_of_tables()) throw At(node.source(), "start each rule with [[rule]]");
  for (const toml::node& table : *node.as_array()) {
    RuleInFile read;
    for (const auto& [key, value] : *table.as_table()) ApplyKey(key, value, RuleSettings(), read);
    if (read.quota != 0) read.rule.quota = std::make_shared<Quota>(read.holder(), read.quota);
    config.rules.push_back(std::move(read.rule));
  }
}

toml::table ParseToml(const std::string& path) try {
  return toml::parse(ReadTextFile(path), std::string_view(path));
} catch (const toml::parse_error& error) {
  throw At(error.source(),
           "{}; write KEY = VALUE, in UTF-8, with straight quotes around all but plain numbers, as "
           "in pool-size = \"512M\"",
           Printable(error.description()));
}

// Applies a file. Its own keys override those of a file that it includes, and its rules come first.
void ApplyFile(const std::string& path, Config& config, bool included = false) {
  const toml::table table = ParseToml(path);
  if (const toml::node* rules = table.get("rule")) ReadRules(*rules, config);
  if (const toml::node* other = table.get("include")) {
    if (included || !other->is_string())
      throw At(other->source(), "include names one file, which includes no other");
    ApplyFile(PathIn(*other), config, /*included=*/true);
  }
  for (const auto& [key, node] : table) {
    if (key != "rule" && key != "include") ApplyKey(key, node, Settings(), config);
  }
}

fs::path DefaultStateDir() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/') {
    return fs::path(cache) / "npud";
  }
  if (geteuid() == 0) return "/var/cache/npud";
  if (const char* home = std::getenv("HOME")) return fs::path(home) / ".cache/npud";
  throw Error(Code::kInvalidArgument, "HOME is not set; name a folder with --state-dir");
}

void CheckNetwork(const Config& config) {
  const CredentialFiles& files = config.credentials;
  const bool tls = !files.certificate.empty();
  if (tls == files.key.empty() || (!tls && !files.client_ca.empty())) {
    throw Error(Code::kInvalidArgument,
                "tls-cert and tls-key go together, and client-ca needs both");
  }
  if (tls && !(files.tokens.empty() && files.client_ca.empty())) return;
  for (const auto* addresses : {&config.listen, &config.http}) {
    for (const std::string& address : *addresses) {
      if (SocketPath(address) || IsLoopback(SplitAddress(address).host)) continue;
      throw Error(Code::kInvalidArgument,
                  "other machines can reach {}, so it needs TLS (tls-cert and tls-key) and "
                  "authentication (tokens or client-ca). To set them up, run `npuctl credentials "
                  "DIR --host THIS-HOST --client NAME`, and add --config DIR/npud.toml",
                  Printable(address));
    }
  }
}

void CompleteLimits(Limits& limits) {
  const auto unless_set = [](auto& limit, uint64_t usual, uint64_t maximum) {
    if (limit == 0) limit = std::clamp<uint64_t>(maximum, 1, usual);
  };
  const Limits usual;
  unless_set(limits.pool_size, usual.pool_size, UsableMemory() / 2);
  unless_set(limits.client_memory, UINT64_MAX, ShareOf(limits.pool_size));
  unless_set(limits.job_memory, usual.job_memory, UsableMemory() / 4);
  // A block takes one descriptor, a client with its connections five, and a model with a worker
  // eight.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  unless_set(limits.blocks, usual.blocks, descriptors.rlim_max / 2);
  unless_set(limits.clients, usual.clients, descriptors.rlim_max / 20);
  unless_set(limits.models, usual.models, descriptors.rlim_max / 20);
}

void Complete(Config& config, const std::vector<InheritedSocket>& inherited) {
  for (const InheritedSocket& socket : inherited) {
    std::vector<std::string>& addresses = config.addresses(socket.purpose);
    if (!std::ranges::contains(addresses, socket.address)) addresses.push_back(socket.address);
  }
  CheckNetwork(config);
  if (config.listen.empty() && config.command.empty()) {
    const auto address = geteuid() == 0 ? std::string(kServiceAddress) : UserAddress();
    config.listen.push_back(address.value_or(std::string(kServiceAddress)));
  }
  if (config.devices.empty()) config.devices.emplace_back();
  if (config.devices.size() > kMaxDevices) {
    throw Error(Code::kInvalidArgument, "there may be at most {} devices", kMaxDevices);
  }
  CompleteLimits(config.limits);
  if (config.state_dir.empty()) config.state_dir = DefaultStateDir();
  if (config.log_level.empty()) config.log_level = config.command.empty() ? "info" : "warning";
  for (const AccessRule& rule : config.rules) {
    if (rule.listener && std::ranges::count(config.listen, *rule.listener) +
                                 std::ranges::count(config.http, *rule.listener) ==
                             0) {
      throw Error(Code::kInvalidArgument,
                  "a rule names the socket {}, which is not among the listen addresses; write it "
                  "as it stands there",
                  *rule.listener);
    }
  }
}

}  // namespace

std::optional<Config> ReadConfig(const std::vector<std::string>& arguments,
                                 const std::vector<InheritedSocket>& inherited) {
  CLI::App app("Shares this machine's accelerator between programs.", "npud");
  app.footer(
      "npud [OPTIONS] -- COMMAND runs COMMAND against a private daemon, and returns its status.");
  app.set_version_flag("--version", "npud " NPUD_VERSION);
  std::string file;
  app.add_option("--config", file, "A TOML file, with a key for each flag")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  Config config;
  app.add_flag("--check-config", config.only_check,
               "Check the settings and the files that they name, print them, and exit");
  for (const auto& setting : Settings()) {
    app.add_option("--" + setting.name)
        ->description(setting.help)
        ->type_name(setting.value_name)
        ->take_all();
  }

  const auto dashes = std::ranges::find(arguments, "--");
  try {
    app.parse(std::vector(std::make_reverse_iterator(dashes), arguments.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw Error(Code::kInvalidArgument, "{}; see npud --help", error.what());
  }

  if (!file.empty()) ApplyFile(file, config);
  if (app.count("--listen") > 0) config.listen.clear();
  if (app.count("--http") > 0) config.http.clear();
  if (app.count("--health") > 0) config.health.clear();
  if (app.count("--device") > 0) config.devices.clear();
  for (const auto& setting : Settings()) {
    if (app.count("--" + setting.name) > 0) config.given.erase(setting.name);
    try {
      for (const std::string& value : app["--" + setting.name]->results())
        setting.Apply(config, value);
    } catch (const Error& error) {
      throw Error(error.code(), "--{}: {}", setting.name, error.what());
    }
  }
  if (dashes != arguments.end()) {
    config.command.assign(dashes + 1, arguments.end());
    if (config.command.empty()) throw Error(Code::kInvalidArgument, "a command must follow --");
  }
  Complete(config, inherited);
  return config;
}

}  // namespace npud
