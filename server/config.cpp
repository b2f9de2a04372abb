#include "server/config.h"

#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "proto/address.h"
#include "proto/core/error.h"
#include "runtime/machine.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

template <typename... Parts>
Error Expected(const std::string& value, const Parts&... parts) {
  return Error(Code::kInvalidArgument, "\"", Printable(value), "\" is not ", parts...);
}

std::optional<uint32_t> AsNumber(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

uint32_t ParseNumber(const std::string& text, uint32_t most) {
  const std::optional<uint32_t> number = AsNumber(text);
  if (!number || *number < 1 || *number > most)
    throw Expected(text, "a whole number from 1 to ", most);
  return *number;
}

uint64_t ParseSize(const std::string& text) {
  constexpr uint64_t kMost = uint64_t{1} << 44U;
  uint64_t size = 0;
  try {
    std::string bytes = text;
    CLI::AsSizeValue(/*kb_is_1000=*/false)(bytes);
    size = std::stoull(bytes);
  } catch (const CLI::ValidationError&) {
    // Refused below, in our own words.
  }
  if (size < PageSize() || size > kMost) {
    throw Expected(text, "a size from ", PageSize() / 1024,
                   "K to 16T: write a whole number and a unit, like \"512M\"");
  }
  return size;
}

bool ParseBool(const std::string& text) {
  if (text != "true" && text != "false") throw Expected(text, "true or false");
  return text == "true";
}

uint32_t ParseUser(const std::string& text) {
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  if (const auto number = AsNumber(text)) return *number;
  throw Expected(text, "a user's name or number");
}

uint32_t ParseGroup(const std::string& text) {
  if (const group* found = getgrnam(text.c_str())) return found->gr_gid;
  if (const auto number = AsNumber(text)) return *number;
  throw Expected(text, "a group's name or number");
}

std::string ParseAddress(const std::string& text) {
  if (const auto path = SocketPath(text))
    return "unix:" + fs::path(*path).lexically_normal().native();
  SplitAddress(text);
  return text;
}

std::string ParseHttpAddress(const std::string& text) {
  if (SocketPath(text)) throw Expected(text, "HOST:PORT");
  return ParseAddress(text);
}

std::chrono::seconds ParseSeconds(const std::string& text, uint32_t least) {
  constexpr uint32_t kDay = 86400;
  const std::optional<uint32_t> number =
      AsNumber(text.ends_with('s') ? text.substr(0, text.size() - 1) : text);
  if (!number || *number < least || *number > kDay)
    throw Expected(text, "a whole number of seconds from ", least, " to ", kDay);
  return std::chrono::seconds(*number);
}

using Options = std::map<std::string, std::string>;

// Parts the text at its commas, but not at those within braces, since a value may be JSON.
std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char letter : text) {
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (letter == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

// Takes the options that it knows.
DeviceSpec ParseKind(const std::string& kind, Options& options) {
  constexpr uint32_t kMostCores = 1024;
  constexpr uint32_t kMostJobs = 64;
  const auto take = [&](const char* key, auto& field, const auto& parse) {
    if (const auto option = options.extract(key)) field = parse(option.mapped());
  };
  const auto jobs = [](const std::string& text) { return ParseNumber(text, kMostJobs); };
  const std::string argument = kind.substr(kind.find(':') + 1);
  if (kind == "cpu") {
    CpuSpec spec;
    take("cores", spec.cores,
         [](const std::string& text) { return ParseNumber(text, kMostCores); });
    return spec;
  }
  if (kind == "cuda" ||
      (kind.starts_with("cuda:") && AsNumber(argument) < INT_MAX && AsNumber(argument))) {
    CudaSpec spec{static_cast<int>(AsNumber(argument).value_or(0))};
    take("jobs", spec.jobs, jobs);
    take("memory", spec.memory, ParseSize);
    take("tf32", spec.tf32, ParseBool);
    return spec;
  }
  if (kind.starts_with("provider:") && !argument.empty()) {
    ProviderSpec spec{argument};
    take("jobs", spec.jobs, jobs);
    take("hardware", spec.hardware, CLI::detail::to_lower);
    spec.options = std::exchange(options, {});
    return spec;
  }
  if (kind.starts_with("vendor:") && !argument.empty()) {
    VendorSpec spec{argument};
    take("jobs", spec.jobs, jobs);
    take("npu", spec.npu, [](const std::string& text) {
      return text == "0" ? 0 : ParseNumber(text, kMaxDevices - 1);
    });
    return spec;
  }
  throw Expected(kind, "a device: write cpu, cuda, cuda:N, provider:NAME or vendor:LIBRARY");
}

DeviceSpec ParseDevice(const std::string& text) {
  const std::vector<std::string> parts = SplitAtCommas(text);
  Options options;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) throw Expected(part, "an option: write KEY=VALUE");
    const std::string key = CLI::detail::trim_copy(part.substr(0, equals));
    if (!options.emplace(key, CLI::detail::trim_copy(part.substr(equals + 1))).second)
      throw Error(Code::kInvalidArgument, "the option \"", Printable(key), "\" is given twice");
  }
  DeviceSpec spec = ParseKind(CLI::detail::trim_copy(parts[0]), options);
  if (!options.empty())
    throw Expected(options.begin()->first, "an option of ", parts[0], "; see `npud --help`");
  return spec;
}

std::string ParseLogLevel(const std::string& text) {
  if (!std::set<std::string>{"debug", "info", "warning", "error"}.contains(text)) {
    throw Expected(text, "debug, info, warning or error");
  }
  return text;
}

template <typename Target>
struct Setting {
  std::string name;
  void (*set)(Target& target, const std::string& value);
  std::string value_name{};
  std::string help{};
  bool repeatable = false;
};

// Each is both a flag and a key.
std::vector<Setting<Config>> Settings() {
  using Value = const std::string&;
  constexpr uint32_t kMostDepth = 65536;
  constexpr uint32_t kMost = 1U << 20U;
  return {
      {"listen", [](Config& c, Value v) { c.listen.push_back(ParseAddress(v)); }, "ADDR",
       "unix:PATH or HOST:PORT, for the client libraries and gRPC; repeatable", true},
      {"http", [](Config& c, Value v) { c.http.push_back(ParseHttpAddress(v)); }, "HOST:PORT",
       "Serve the Open Inference Protocol over HTTP too; repeatable", true},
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
      {"queue-depth", [](Config& c, Value v) { c.limits.queue_depth = ParseNumber(v, kMostDepth); },
       "N", "Unfinished jobs that a device admits at each priority (default 64)"},
      {"client-memory", [](Config& c, Value v) { c.limits.client_memory = ParseSize(v); }, "SIZE",
       "Of the pool, for one client (default three quarters)"},
      {"job-memory", [](Config& c, Value v) { c.limits.job_memory = ParseSize(v); }, "SIZE",
       "The engine's working memory for one job (default 4G, or a quarter of the memory if less)"},
      {"max-clients", [](Config& c, Value v) { c.limits.clients = ParseNumber(v, kMost); }, "N",
       "In all (default 1024); a user may have three quarters, and a process a sixteenth"},
      {"max-blocks", [](Config& c, Value v) { c.limits.blocks = ParseNumber(v, kMost); }, "N",
       "In all (default 32768); a client may hold three quarters"},
      {"max-models", [](Config& c, Value v) { c.limits.models = ParseNumber(v, kMost); }, "N",
       "In all (default 1024); a client may hold three quarters"},
      {"max-tasks", [](Config& c, Value v) { c.limits.tasks = ParseNumber(v, kMost); }, "N",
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
  std::string holder;
  uint64_t quota = 0;

  void Name(std::string_view kind, const std::string& value) {
    holder += Text(holder.empty() ? "" : ", ", kind, " ", Printable(value));
  }
};

std::vector<Setting<RuleInFile>> RuleSettings() {
  using Value = const std::string&;
  constexpr uint32_t kMostWeight = 1000;
  return {
      {"user", [](RuleInFile& r, Value v) { r.rule.uid = ParseUser(v), r.Name("user", v); }},
      {"group", [](RuleInFile& r, Value v) { r.rule.gid = ParseGroup(v), r.Name("group", v); }},
      {"socket",
       [](RuleInFile& r, Value v) { r.rule.listener = ParseAddress(v), r.Name("socket", v); }},
      {"identity", [](RuleInFile& r, Value v) { r.rule.name = v, r.Name("identity", v); }},
      {"upload", [](RuleInFile& r, Value v) { r.rule.may_upload = ParseBool(v); }},
      {"weight", [](RuleInFile& r, Value v) { r.rule.weight = ParseNumber(v, kMostWeight); }},
      {"memory-quota", [](RuleInFile& r, Value v) { r.quota = ParseSize(v); }},
      {"high-priority", [](RuleInFile& r, Value v) { r.rule.high_priority = ParseBool(v); }},
      {"isolate-blocks", [](RuleInFile& r, Value v) { r.rule.isolated = ParseBool(v); }},
  };
}

template <typename... Parts>
Error At(const toml::source_region& place, const Parts&... parts) {
  return Error(Code::kInvalidArgument, *place.path, ":", place.begin.line, ": ", parts...);
}

std::string ValueText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return Text(number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  throw Error(Code::kInvalidArgument, "expected one string, whole number or boolean");
}

template <typename Target>
void ApplyKey(const toml::key& key, const toml::node& node,
              const std::vector<Setting<Target>>& settings, Target& target) {
  std::string known;
  for (const Setting<Target>& setting : settings) {
    known += Text(known.empty() ? "" : ", ", setting.name);
    if (setting.name != key.str()) continue;
    try {
      if (!setting.repeatable || !node.is_array()) return setting.set(target, ValueText(node));
      for (const toml::node& item : *node.as_array()) setting.set(target, ValueText(item));
      return;
    } catch (const Error& error) {
      throw At(node.source(), setting.name, ": ", error.what());
    }
  }
  throw At(node.source(), "unknown key \"", Printable(key.str()), "\"; the keys here are ", known);
}

void ReadRules(const toml::node& node, Config& config) {
  if (!node.is_array_of_tables()) throw At(node.source(), "start each rule with [[rule]]");
  for (const toml::node& table : *node.as_array()) {
    RuleInFile read;
    for (const auto& [key, value] : *table.as_table()) ApplyKey(key, value, RuleSettings(), read);
    const std::string holder = read.holder.empty() ? "all clients" : read.holder;
    if (read.quota != 0) read.rule.quota = std::make_shared<Quota>(Quota{holder, read.quota});
    config.rules.push_back(std::move(read.rule));
  }
}

void ReadFile(const std::string& path, Config& config) try {
  for (const auto& [key, node] : toml::parse_file(path)) {
    if (key == "rule") {
      ReadRules(node, config);
    } else {
      ApplyKey(key, node, Settings(), config);
    }
  }
} catch (const toml::parse_error& error) {
  throw At(error.source(), Printable(error.description()), " (expected TOML in UTF-8)");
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
      throw Error(Code::kInvalidArgument, "other machines can reach ", Printable(address),
                  ", so it needs TLS (tls-cert and tls-key) and authentication (tokens or "
                  "client-ca). To set "
                  "them up, run `npuctl credentials DIR --host THIS-HOST --client NAME`, and add "
                  "--config DIR/npud.toml");
    }
  }
}

void CompleteLimits(Limits& limits) {
  const auto unless_set = [](auto& limit, uint64_t usual, uint64_t most) {
    if (limit == 0) limit = std::clamp<uint64_t>(most, 1, usual);
  };
  const Limits usual;
  unless_set(limits.pool_size, usual.pool_size, UsableMemory() / 2);
  unless_set(limits.client_memory, UINT64_MAX, ShareOf(limits.pool_size));
  unless_set(limits.job_memory, usual.job_memory, UsableMemory() / 4);
  // A block takes a descriptor, a client with its connections five, and a model two or three.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  unless_set(limits.blocks, usual.blocks, descriptors.rlim_max / 2);
  unless_set(limits.clients, usual.clients, descriptors.rlim_max / 20);
  unless_set(limits.models, usual.models, descriptors.rlim_max / 20);
}

void Complete(Config& config) {
  CheckNetwork(config);
  if (config.listen.empty() && config.command.empty()) {
    const auto address = geteuid() == 0 ? std::string(kServiceAddress) : UserAddress();
    config.listen.push_back(address.value_or(std::string(kServiceAddress)));
  }
  if (config.devices.empty()) config.devices.emplace_back();
  if (config.devices.size() > kMaxDevices) {
    throw Error(Code::kInvalidArgument, "there may be at most ", kMaxDevices, " devices");
  }
  CompleteLimits(config.limits);
  if (config.state_dir.empty()) config.state_dir = DefaultStateDir();
  if (config.log_level.empty()) config.log_level = config.command.empty() ? "info" : "warning";
  for (const AccessRule& rule : config.rules) {
    if (rule.listener &&
        std::count(config.listen.begin(), config.listen.end(), *rule.listener) +
                std::count(config.http.begin(), config.http.end(), *rule.listener) ==
            0) {
      throw Error(Code::kInvalidArgument, "a rule names the socket ", *rule.listener,
                  ", which is not among the listen addresses; write it as it stands there");
    }
  }
}

}  // namespace

std::optional<Config> ReadConfig(const std::vector<std::string>& arguments) {
  CLI::App app("Shares this machine's accelerator between programs.", "npud");
  app.footer(
      "npud [OPTIONS] -- COMMAND runs COMMAND against a private daemon, and returns its status.");
  app.set_version_flag("--version", "npud " NPUD_VERSION);
  std::string file;
  app.add_option("--config", file, "A TOML file, with a key for each flag")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  for (const auto& setting : Settings()) {
    app.add_option("--" + setting.name)
        ->description(setting.help)
        ->type_name(setting.value_name)
        ->take_all();
  }

  const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
  try {
    app.parse(std::vector(std::make_reverse_iterator(dashes), arguments.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw Error(Code::kInvalidArgument, error.what(), "; see npud --help");
  }

  Config config;
  if (!file.empty()) ReadFile(file, config);
  if (app.count("--listen") > 0) config.listen.clear();
  if (app.count("--http") > 0) config.http.clear();
  if (app.count("--device") > 0) config.devices.clear();
  for (const auto& setting : Settings()) {
    try {
      for (const std::string& value : app["--" + setting.name]->results())
        setting.set(config, value);
    } catch (const Error& error) {
      throw Error(error.code(), "--", setting.name, ": ", error.what());
    }
  }
  if (dashes != arguments.end()) {
    config.command.assign(dashes + 1, arguments.end());
    if (config.command.empty()) throw Error(Code::kInvalidArgument, "a command must follow --");
  }
  Complete(config);
  return config;
}

}  // namespace npud
