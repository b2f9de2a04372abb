#include "server/config/config_values.h"

#include <grp.h>
#include <pwd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <climits>
#include <filesystem>
#include <set>

#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/base/limits.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

template <typename... Values>
Error Expected(const std::string& value, FormatString<Values...> format, const Values&... values) {
  return Error(Code::kInvalidArgument, R"("{}" is not {})", Printable(value),
               Format(format, values...));
}

std::optional<uint32_t> AsNumber(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

using Options = std::map<std::string, std::string>;

// Splits the text at its commas, but not at those within braces, since a value may be JSON.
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

// Parses a device's kind, and removes from `options` those that this kind accepts.
DeviceSpec ParseKind(const std::string& kind, Options& options) {
  constexpr uint32_t kMaxCores = 1024;
  constexpr uint32_t kMaxJobs = 64;
  const auto take = [&](const char* key, auto& field, const auto& parse) {
    if (const auto option = options.extract(key)) field = parse(option.mapped());
  };
  const auto jobs = [](const std::string& text) { return ParseNumber(text, kMaxJobs); };
  const std::string argument = kind.substr(kind.find(':') + 1);
  if (kind == "cpu") {
    CpuSpec spec;
    take("cores", spec.cores, [](const std::string& text) { return ParseNumber(text, kMaxCores); });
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

}  // namespace

uint32_t ParseNumber(const std::string& text, uint32_t maximum) {
  const std::optional<uint32_t> number = AsNumber(text);
  if (!number || *number < 1 || *number > maximum)
    throw Expected(text, "a whole number from 1 to {}", maximum);
  return *number;
}

uint64_t ParseSize(const std::string& text) {
  constexpr uint64_t kMax = uint64_t{1} << 44U;
  uint64_t size = 0;
  try {
    std::string bytes = text;
    CLI::AsSizeValue(/*kb_is_1000=*/false)(bytes);
    size = std::stoull(bytes);
  } catch (const CLI::ValidationError&) {
    // The range check below refuses the text with a clearer message.
  }
  if (size < PageSize() || size > kMax) {
    throw Expected(text, "a size from {}K to 16T: write a whole number and a unit, like \"512M\"",
                   PageSize() / 1024);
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

std::string ParseNetworkAddress(const std::string& text) {
  if (SocketPath(text)) throw Expected(text, "HOST:PORT");
  return ParseAddress(text);
}

std::chrono::seconds ParseSeconds(const std::string& text, uint32_t least) {
  constexpr uint32_t kDay = 86400;
  const std::optional<uint32_t> number =
      AsNumber(text.ends_with('s') ? text.substr(0, text.size() - 1) : text);
  if (!number || *number < least || *number > kDay)
    throw Expected(text, "a whole number of seconds from {} to {}", least, kDay);
  return std::chrono::seconds(*number);
}

DeviceSpec ParseDevice(const std::string& text) {
  const std::vector<std::string> parts = SplitAtCommas(text);
  Options options;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) throw Expected(part, "an option: write KEY=VALUE");
    const std::string key = CLI::detail::trim_copy(part.substr(0, equals));
    if (!options.emplace(key, CLI::detail::trim_copy(part.substr(equals + 1))).second)
      throw Error(Code::kInvalidArgument, "the option \"{}\" is given twice", Printable(key));
  }
  DeviceSpec spec = ParseKind(CLI::detail::trim_copy(parts[0]), options);
  if (!options.empty())
    throw Expected(options.begin()->first, "an option of {}; see `npud --help`", parts[0]);
  return spec;
}

std::string ParseLogLevel(const std::string& text) {
  if (!std::set<std::string>{"debug", "info", "warning", "error"}.contains(text)) {
    throw Expected(text, "debug, info, warning or error");
  }
  return text;
}

}  // namespace npud
