#include <google/protobuf/stubs/logging.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <print>

#include "proto/base/text.h"
#include "server/daemon.h"
#include "server/repository/model_folder.h"

namespace {

// Serves --check-config. It opens no device and no socket, so it can run beside a live daemon.
void PrintChecked(const npud::Config& config) {
  const npud::Credentials credentials(config.credentials);
  if (!config.models.empty()) npud::ListModelFiles(config.models);
  for (const auto& [key, values] : config.given) {
    for (const std::string& value : values) std::println("{}: {}", key, npud::Printable(value));
  }
  std::println("rules: {}\nThe configuration is good.", config.rules.size());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::vector<npud::InheritedSocket> inherited = npud::InheritSockets();
  const auto read = [&] { return npud::ReadConfig(arguments, inherited); };
  const std::optional<npud::Config> config = read();
  if (config && config->only_check) PrintChecked(*config);
  if (!config || config->only_check) return 0;
  spdlog::set_default_logger(spdlog::stderr_color_mt("npud"));
  spdlog::set_level(spdlog::level::from_str(config->log_level));
  // Any caller could fill the log with malformed messages.
  google::protobuf::SetLogHandler([](auto, const char*, int, const std::string& message) {
    spdlog::debug("Protobuf: {}", npud::Printable(message));
  });
  return npud::Serve(*config, inherited, [&] { return read().value(); });
} catch (const std::exception& exception) {
  std::println(stderr, "npud: {}", exception.what());
  return 1;
}
