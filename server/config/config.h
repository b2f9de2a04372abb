// Reads the daemon's settings from its command line and a TOML file.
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

  std::vector<std::string> listen;  // If this is empty, the daemon uses a private socket.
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
  // The limits that depend on the machine are zero until ReadConfig() fills in their defaults.
  Limits limits{
      .pool_size = 0, .clients = 0, .blocks = 0, .models = 0, .client_memory = 0, .job_memory = 0};
  std::filesystem::path state_dir;
  std::filesystem::path onnxruntime;  // If this is empty, the installed library is used.
  std::string log_level;
  std::vector<AccessRule> rules;
  std::vector<std::string> command;
  bool only_check = false;
  Values given;  // This holds each setting's values as they were typed.

  std::vector<std::string>& addresses(Purpose purpose) {
    return purpose == Purpose::kClients ? listen : purpose == Purpose::kHttp ? http : health;
  }

  // Returns how long a caller may take to send one request, or to receive one response.
  std::chrono::seconds TimeToSend(bool is_upload) const {
    return request_timeout * (is_upload ? 10 : 1);
  }
};

// Returns the configuration, or nothing once it has printed the help or the version. Flags override
// the file's keys, and defaults fill in the rest. Throws an Error that names the flag, or the file
// and line.
std::optional<Config> ReadConfig(const std::vector<std::string>& arguments,
                                 const std::vector<InheritedSocket>& inherited = {});

}  // namespace npud
