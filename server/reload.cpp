#include "server/reload.h"

#include <spdlog/spdlog.h>

namespace npud {
namespace {

// Everything that can throw comes before the first change, so a failed reload changes nothing.
void ReloadSettings(Services& services, Config fresh) {
  services.credentials.Reload();
  services.access.Replace(std::move(fresh.rules));
  services.callers.ApplyNewRules();
  spdlog::set_level(spdlog::level::from_str(fresh.log_level));
  spdlog::info("reloaded the credentials, the rules and the log level");
  Config::Values running = services.config.given;
  for (const auto& [key, values] : fresh.given) running[key];
  for (const auto& [key, values] : running) {
    if (key != "log-level" && values != fresh.given[key])
      spdlog::warn("the change to {} needs a restart", key);
  }
}

}  // namespace

void Reload(Services& services, const std::function<Config()>& reread,
            const std::stop_token& stop_token) {
  try {
    ReloadSettings(services, reread());
  } catch (const std::exception& exception) {
    spdlog::error("the settings and the credentials stay as they were: {}", exception.what());
  }
  if (services.config.models.empty()) return;
  try {
    services.repository.Reload(stop_token);
    spdlog::info("reloaded the models");
  } catch (const std::exception& exception) {
    spdlog::error("the models stay as they were: {}", exception.what());
  }
}

}  // namespace npud
