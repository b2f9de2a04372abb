// This process as one client of one run of the daemon.
#pragma once

#include <memory>

#include "client/core/transport/job_ring.h"

namespace npud::client {

// Thread-safe. The daemon frees all that the client holds when this object goes.
class Connection {
 public:
  Connection();

  Channel& channel() { return channel_; }
  bool remote() const { return channel_.remote(); }
  // Which start of which daemon it is to.
  uint64_t run() const { return channel_.welcome().response.welcome().run(); }
  uint32_t max_jobs() const { return channel_.welcome().response.welcome().max_jobs(); }
  // Unless it is remote.
  JobRing& ring() { return *ring_; }

  // These throw kUnknownDevice. Only a remote load() asks the daemon.
  uint32_t device_count() const;
  const v1::Device& device(uint32_t id) const;
  Load load(uint32_t id);
  // Throws kDeadline at `end`.
  void WaitForLoad(uint32_t id, float below_rate, Time end);

  // Sends a model, unless the daemon has it from this identity. With a `name`, serves it so.
  Reply Upload(std::span<const std::byte> model, const std::string& name);

  // Of calls that name none.
  Priority default_priority() const { return default_priority_; }

 private:
  const Priority default_priority_;
  Channel channel_;
  Mapping board_;
  std::optional<JobRing> ring_;
  Mutex uploading_;
};

// A handle of the daemon's, released with this object. Zero is none.
class DaemonHandle {
 public:
  DaemonHandle(std::shared_ptr<Connection> connection, uint64_t handle)
      : connection_(std::move(connection)), handle_(handle) {}
  DaemonHandle(DaemonHandle&&) = default;
  DaemonHandle& operator=(DaemonHandle&& other) noexcept {
    connection_.swap(other.connection_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~DaemonHandle();

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  uint64_t handle() const { return handle_; }

 private:
  std::shared_ptr<Connection> connection_;
  uint64_t handle_;
};

}  // namespace npud::client
