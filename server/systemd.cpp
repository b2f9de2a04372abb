#include "server/systemd.h"

#include <systemd/sd-daemon.h>

#include <cstdlib>

#include "proto/base/error.h"
#include "server/net/listener.h"

namespace npud {

std::vector<InheritedSocket> InheritSockets() {
  char** names = nullptr;
  const int count = sd_listen_fds_with_names(/*unset_environment=*/1, &names);
  std::vector<InheritedSocket> sockets;
  for (int i = 0; i < count; ++i) {
    InheritedSocket& socket = sockets.emplace_back(InheritedSocket{SD_LISTEN_FDS_START + i});
    if (std::string_view(names[i]) == "http") socket.purpose = Purpose::kHttp;
    if (std::string_view(names[i]) == "health") socket.purpose = Purpose::kHealth;
    std::free(names[i]);
  }
  std::free(static_cast<void*>(names));
  for (InheritedSocket& socket : sockets) {
    if (sd_is_socket(socket.descriptor, AF_UNSPEC, SOCK_STREAM, /*listening=*/1) <= 0)
      throw Error(Code::kInvalidArgument,
                  "an inherited socket is no listening stream; use ListenStream= and Accept=no");
    socket.address = BoundAddress(socket.descriptor);
    if (socket.purpose != Purpose::kClients && socket.address.starts_with("unix:"))
      throw Error(Code::kInvalidArgument, "a socket named http or health must be HOST:PORT, not {}",
                  socket.address);
  }
  return sockets;
}

void NotifySystemd(const char* state) { sd_notify(/*unset_environment=*/0, state); }

Duration WatchdogInterval() {
  uint64_t limit = 0;
  return sd_watchdog_enabled(/*unset_environment=*/0, &limit) > 0
             ? std::chrono::microseconds(limit / 4)
             : Duration::max();
}

}  // namespace npud
