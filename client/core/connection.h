// This process as one client of one run of the daemon.
#pragma once

#include <memory>

#include "client/core/job_ring.h"

namespace npud::client {

// Thread-safe. The daemon frees all that the client holds when this object goes.
class Connection {
 public:
  explicit Connection(Duration patience);

  Channel& channel() { return channel_; }
  JobRing& ring() { return ring_; }

  // These throw kUnknownDevice, and ask the daemon nothing.
  const v1::Device& device(uint32_t id) const;
  Load load(uint32_t id) const;

  // Of calls that name none.
  Priority default_priority() const { return default_priority_; }

 private:
  const Priority default_priority_;
  Channel channel_;
  Reply welcome_;
  const Mapping board_;
  JobRing ring_;
};

// A handle of the daemon's, released with this object.
class Held {
 public:
  Held(std::shared_ptr<Connection> connection, uint64_t handle)
      : connection_(std::move(connection)), handle_(handle) {}
  Held(Held&&) = default;
  ~Held();

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  uint64_t handle() const { return handle_; }

 private:
  std::shared_ptr<Connection> connection_;
  uint64_t handle_;
};

}  // namespace npud::client
