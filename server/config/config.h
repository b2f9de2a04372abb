// The daemon's settings, from its command line and a TOML file.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/devices/device_spec.h"
#include "runtime/limits.h"
#include "server/auth/access.h"
#include "server/auth/credentials.h"
#include "server/systemd.h"

namespace npud {

struct Config {
  using Values = std::map<std::string, std::vector<std::string>>;

  std::vector<std::string> listen;  // empty for the default
  std::vector<std::string> http;
  std::vector<std::string> health;
  std::optional<uint32_t> socket_group;
  CredentialFiles credentials;
  uint64_t max_request_size = uint64_t{2} << 30U;
  std::chrono::seconds request_timeout{60};
  std::chrono::seconds drain_notice{0};
  std::chrono::seconds drain_limit{10};
  std::filesystem::path models;
  std::vector<DeviceSpec> devices;
  // Those that depend on the machine are zero until the defaults are filled in.
  Limits limits{
      .pool_size = 0, .clients = 0, .blocks = 0, .models = 0, .client_memory = 0, .job_memory = 0};
  std::filesystem::path state_dir;
  std::filesystem::path onnxruntime;  // empty for the installed one
  std::string log_level;
  std::vector<AccessRule> rules;
  std::vector<std::string> command;
  bool only_check = false;
  Values given;  // as typed, by key

  std::vector<std::string>& addresses(Purpose purpose) {
    return purpose == Purpose::kClients ? listen : purpose == Purpose::kHttp ? http : health;
  }

  // How long a caller may take over one request or response.
  std::chrono::seconds TimeToSend(bool is_upload) const {
    return request_timeout * (is_upload ? 10 : 1);
  }
};

// Flags override the file's keys, and defaults fill in the rest. Throws an Error that names the
// flag, or the file and line. Returns nothing once it has printed the help or the version.
std::optional<Config> ReadConfig(const std::vector<std::string>& arguments,
                                 const std::vector<InheritedSocket>& inherited = {});

}  // namespace npud
