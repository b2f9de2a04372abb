// The listening sockets, and which front door each connection goes to.
#pragma once

#include <list>

#include "server/grpc/grpc_frontend.h"
#include "server/http/http_frontend.h"
#include "server/local/local_frontend.h"
#include "server/net/connection_limiter.h"

namespace npud {

// Connections are taken on the threads that run `io`.
class Entrances {
 public:
  // Opens the configured addresses that are not among the `inherited`. Throws Error.
  Entrances(boost::asio::io_context& io, Services& services, LocalDoor& local,
            const std::vector<InheritedSocket>& inherited);
  ~Entrances();

  void LogAddresses() const;
  // Takes no more connections. `io` must not be running.
  void Close();

 private:
  struct Entrance;

  void Accept(Entrance& entrance);
  void Route(Listener::Accepted accepted, Purpose purpose);

  boost::asio::io_context& io_;
  LocalDoor& local_;
  Turnstile turnstile_;
  GrpcDoor grpc_;
  std::optional<HttpDoor> http_;
  std::list<Entrance> entrances_;
};

}  // namespace npud
