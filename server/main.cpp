#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "server/daemon.h"

int main(int argc, char** argv) try {
  std::optional<npud::Config> config = npud::ReadConfig({argv + 1, argv + argc});
  if (!config) return 0;
  spdlog::set_default_logger(spdlog::stderr_color_mt("npud"));
  spdlog::set_level(spdlog::level::from_str(config->log_level));
  return npud::Serve(std::move(*config));
} catch (const std::exception& exception) {
  std::cerr << "npud: " << exception.what() << '\n';
  return 1;
}
