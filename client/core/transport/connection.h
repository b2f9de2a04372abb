// Declares this process's connection to the daemon, and the handles that it holds there.
#pragma once

#include <memory>

#include "client/core/transport/job_ring.h"

namespace npud::client {

// Makes this process a client of one run of the daemon, which frees all that the client holds when
// this object is destroyed. This class is thread-safe.
class Connection {
 public:
  Connection();

  Channel& channel() { return channel_; }
  bool remote() const { return channel_.remote(); }
  // Returns the id of the daemon's run, which changes each time that a daemon starts.
  uint64_t run() const { return channel_.welcome().response.welcome().run(); }
  uint32_t max_jobs() const { return channel_.welcome().response.welcome().max_jobs(); }
  // Only a local connection has a ring.
  JobRing& ring() { return *ring_; }

  // device() and load() throw kUnknownDevice for a bad id. Only a remote load() asks the daemon.
  uint32_t device_count() const;
  const v1::Device& device(uint32_t id) const;
  Load load(uint32_t id);
  // Blocks until the device's load is below `below_rate`. Throws kDeadline at `end`.
  void WaitForLoad(uint32_t id, float below_rate, Time end);

  // Loads a model, without sending it if a remote daemon already has it from this identity. If
  // `name` is not empty, the daemon also serves the model under that name.
  Reply Upload(std::span<const std::byte> model, const std::string& name);

  // Returns the priority of jobs that name none, which NPUD_PRIORITY sets.
  Priority default_priority() const { return default_priority_; }

 private:
  const Priority default_priority_;
  Channel channel_;
  Mapping load_board_;
  std::optional<JobRing> ring_;
  Mutex uploading_;
};

// Owns a handle in the daemon, and blocks in its destructor to release it. Zero means no handle.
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
