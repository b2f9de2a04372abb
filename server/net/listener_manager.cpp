#include "server/net/listener_manager.h"

#include <spdlog/spdlog.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "proto/frame.h"

namespace npud {

namespace asio = boost::asio;
using boost::system::error_code;
using Socket = asio::posix::stream_descriptor;

struct ListenerManager::OpenListener {
  template <typename... Source>
  OpenListener(asio::io_context& io, Purpose purpose, Source... source)
      : listener(std::move(source)...),
        socket(io, listener.descriptor()),
        pause(io),
        purpose(purpose) {}
  ~OpenListener() { socket.release(); }

  Listener listener;
  Socket socket;
  asio::steady_timer pause;
  const Purpose purpose;
};

ListenerManager::ListenerManager(asio::io_context& io, Services& services, LocalFrontend& local,
                                 const std::vector<InheritedSocket>& inherited)
    : io_(io), local_(local), limiter_(services.config.limits), grpc_(services) {
  const Config& config = services.config;
  const auto open = [&](const std::string& address, Purpose purpose) {
    const auto given = std::ranges::find_if(inherited, [&](const InheritedSocket& each) {
      return each.address == address && each.purpose == purpose;
    });
    OpenListener& open_listener =
        given != inherited.end()
            ? listeners_.emplace_back(io, purpose, Descriptor(given->descriptor))
            : listeners_.emplace_back(io, purpose, address, config.socket_group);
    asio::post(io, [this, &open_listener] { Accept(open_listener); });
    return open_listener.listener.address();
  };
  if (!config.http.empty()) http_.emplace(services);
  for (const std::string& address : config.listen)
    services.listeners.push_back(open(address, Purpose::kClients));
  for (const std::string& address : config.http)
    services.http_listeners.push_back(open(address, Purpose::kHttp));
  for (const std::string& address : config.health) open(address, Purpose::kHealth);
}

ListenerManager::~ListenerManager() = default;

void ListenerManager::LogAddresses() const {
  constexpr std::array kFor = {"", " for HTTP", " for health checks"};
  for (const OpenListener& open_listener : listeners_)
    spdlog::info("listening{} on {}", kFor.at(static_cast<size_t>(open_listener.purpose)),
                 open_listener.listener.address());
}

void ListenerManager::Close() { listeners_.clear(); }

void ListenerManager::Accept(OpenListener& open_listener) {
  const auto again = [this, &open_listener](error_code) { Accept(open_listener); };
  try {
    while (auto accepted = open_listener.listener.Accept())
      Dispatch(std::move(*accepted), open_listener.purpose);
    open_listener.socket.async_wait(Socket::wait_read, again);
  } catch (const std::exception& exception) {
    spdlog::warn("{}", exception.what());
    open_listener.pause.expires_after(std::chrono::milliseconds(200));
    open_listener.pause.async_wait(again);
  }
}

void ListenerManager::Dispatch(Listener::Accepted accepted, Purpose purpose) {
  if (!limiter_.Admit(accepted)) return;
  if (purpose == Purpose::kHttp) return http_->Adopt(std::move(accepted.socket), accepted.peer);
  accepted.peer.probe = purpose == Purpose::kHealth;
  if (!accepted.peer.local()) return grpc_.Adopt(std::move(accepted.socket), accepted.peer);
  // On a Unix socket, the first byte tells npud's local protocol from HTTP/2.
  const auto socket = std::make_shared<Socket>(io_, accepted.socket.release());
  socket->async_wait(Socket::wait_read,
                     [this, socket, peer = accepted.peer, pid = accepted.pid](error_code) {
                       try {
                         Descriptor connection(socket->release());
                         char first = 0;
                         if (recv(connection.get(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1)
                           return;
                         if (first == kFrameMagic.front()) {
                           local_.Adopt(io_, std::move(connection), peer, pid);
                         } else {
                           grpc_.Adopt(std::move(connection), peer);
                         }
                       } catch (const std::exception& exception) {
                         spdlog::warn("cannot serve a connection: {}", exception.what());
                       }
                     });
}

}  // namespace npud
