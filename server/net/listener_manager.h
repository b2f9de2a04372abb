// The listening sockets, and which front door each connection goes to.
#pragma once

#include <list>

#include "server/grpc/grpc_frontend.h"
#include "server/http/http_frontend.h"
#include "server/local/local_frontend.h"
#include "server/net/connection_limiter.h"

namespace npud {

// Connections are taken on the threads that run `io`.
class ListenerManager {
 public:
  // Opens the configured addresses that are not among the `inherited`. Throws Error.
  ListenerManager(boost::asio::io_context& io, Services& services, LocalFrontend& local,
                  const std::vector<InheritedSocket>& inherited);
  ~ListenerManager();

  void LogAddresses() const;
  // Takes no more connections. `io` must not be running.
  void Close();

 private:
  struct OpenListener;

  void Accept(OpenListener& open_listener);
  void Dispatch(Listener::Accepted accepted, Purpose purpose);

  boost::asio::io_context& io_;
  LocalFrontend& local_;
  ConnectionLimiter limiter_;
  GrpcFrontend grpc_;
  std::optional<HttpFrontend> http_;
  std::list<OpenListener> listeners_;
};

}  // namespace npud
