// Owns the listening sockets, and hands each connection to its front end.
#pragma once

#include <list>

#include "server/grpc/grpc_frontend.h"
#include "server/http/http_frontend.h"
#include "server/local/local_frontend.h"
#include "server/net/connection_limiter.h"

namespace npud {

// Accepts connections on the threads that run `io`.
class ListenerManager {
 public:
  // Listens on the configured addresses, using an `inherited` socket where one fits. Throws Error.
  ListenerManager(boost::asio::io_context& io, Services& services, LocalFrontend& local,
                  const std::vector<InheritedSocket>& inherited);
  ~ListenerManager();

  void LogAddresses() const;
  // Stops accepting connections. No thread may be running `io`.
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
