#include "client/core/core.h"

#include <pthread.h>

#include <charconv>
#include <thread>

namespace npud::client {
namespace {

using namespace std::chrono_literals;

// The first connection waits this long, in case the daemon starts together with the program.
constexpr Duration kFirstConnectTimeout = 1s;

Duration ReconnectTimeout() {
  const char* value = std::getenv("NPUD_RECONNECT_TIMEOUT");
  std::string_view text = value != nullptr && *value != '\0' ? value : "5";
  if (text.ends_with('s')) text.remove_suffix(1);
  uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end()) {
    throw Error(Code::kInvalidArgument,
                "NPUD_RECONNECT_TIMEOUT is \"{}\"; set it to a whole number of seconds",
                Printable(value));
  }
  return std::chrono::seconds(seconds);
}

}  // namespace

Core& Core::Get() {
  static Core* core = [] {
    // A forked child abandons the parent's Core, whose locks may be held and whose handles are not
    // the child's. To the child, the parent's blocks are ordinary memory.
    pthread_atfork(nullptr, nullptr, [] {
      CloseLinksAfterFork();
      if (core == nullptr) return;
      const Core& parents = *std::exchange(core, new Core);
      for (size_t i = 0; i < parents.libraries_.size(); ++i)
        core->libraries_.at(i).initialised_ = parents.libraries_.at(i).initialised_.load();
    });
    return new Core;
  }();
  return *core;
}

std::shared_ptr<Connection> Core::Connect(Time end) {
  Time since = Clock::now();
  for (Duration pause = 5ms;; pause = std::min<Duration>(pause * 3 / 2, 100ms)) {
    if (std::shared_ptr<Connection> connection = TryConnect(since)) return connection;
    const Time before = Clock::now();
    if (before >= end)
      throw Error(Code::kDeadline, "the deadline passed while the daemon was away");
    std::this_thread::sleep_until(std::min(end, before + pause));
    // A sleep this long means that the process was suspended, so the timeout starts again.
    if (Clock::now() - before > 1s) since = Clock::now();
  }
}

std::shared_ptr<Connection> Core::TryConnect(Time since) {
  const Lock lock(mutex_);
  std::shared_ptr<Connection> before = connection_.lock();
  if (before && before->channel().usable()) return before;
  const Duration timeout = ReconnectTimeout();
  const Time now = Clock::now();
  std::shared_ptr<Connection> connection;
  try {
    connection = std::make_shared<Connection>();
    if (connection->remote() || !before || before->run() != connection->run()) {
      connection_ = connection;
      memory_.Restore(connection);
      reconnect_timed_out_ = false;
      return connection;
    }
  } catch (const DaemonIsStopping&) {
    seen_stopping_ = now;
    reconnect_timed_out_ = false;
    return nullptr;
  } catch (const Error& error) {
    if (error.code() != Code::kUnavailable) throw;
    if (!reconnect_timed_out_ &&
        now - std::max(since, seen_stopping_) < (before ? timeout : kFirstConnectTimeout))
      return nullptr;
    reconnect_timed_out_ = true;
    throw;
  }
  throw Error(Code::kUnavailable,
              "the daemon has closed this process's connection and wiped its blocks, as its log "
              "says; restart the program");
}

Load LoadOf(const std::shared_ptr<Connection>& connection, uint32_t device) {
  return WithReconnect(connection, [=](const auto& live) { return live->load(device); });
}

void WaitForLoad(uint32_t device, float below_rate, Time end) {
  WithReconnect(Core::Get().Connect(end),
                [=](const auto& live) { live->WaitForLoad(device, below_rate, end); });
}

v1::session::Status::Pool PoolOf(const std::shared_ptr<Connection>& connection) {
  return WithReconnect(connection, [](const auto& live) {
    return v1::session::Status::Pool(live->channel().GetStatus().pool());
  });
}

}  // namespace npud::client
