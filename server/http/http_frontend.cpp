#include "server/http/http_frontend.h"

#include <poll.h>

#include <format>
#include <utility>
// Boost.Asio 1.81 needs <utility> first.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>

#include "proto/address.h"
#include "proto/base/tls.h"
#include "server/auth/loopback_user.h"
#include "server/http/routes.h"

namespace npud {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = http::request_parser<http::string_body>;
using std::chrono::seconds;

constexpr uint32_t kMaxHeaderBytes = 16U << 10U;
constexpr size_t kReadBytes = 256U << 10U;
constexpr seconds kIdleLimit(120);
constexpr seconds kHeaderLimit(10);

// This is thrown to answer a request without reading it to its end, which ends the connection.
struct RejectedRequest {
  HttpResponse response;
};

std::vector<std::string> PartsOf(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::vector<std::string> parts;
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i] == '/' || parts.empty()) parts.emplace_back();
    auto byte = static_cast<unsigned char>(target[i]);
    const char* digits = target.data() + i + 1;
    if (byte == '%' && i + 2 < target.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2)
      i += 2;
    if (target[i] != '/') parts.back() += static_cast<char>(byte);
  }
  if (!parts.empty() && parts.back().empty()) parts.pop_back();
  return parts;
}

// Throws kForbidden for a request that a web page made, unless npud's own page is monitoring. A
// page can make a browser send to any address, but the browser's headers then say so. A page whose
// own name has been pointed at this machine (DNS rebinding) still has that name in Host.
void RefuseWebPages(const http::request_header<>& header, const HttpRequest& request,
                    bool trusts_anyone) {
  const std::string_view site = header["Sec-Fetch-Site"];
  const bool allowed = site.empty() || site == "none" || request.is_page() ||
                       (site == "same-origin" && request.is_monitoring());
  if (header.count(http::field::origin) > 0 || !allowed)
    throw Error(Code::kForbidden, "web pages may not call this daemon");
  std::string host(header[http::field::host]);
  if (!host.contains(':') || host.ends_with(']')) host += ":80";
  if (trusts_anyone && host != ":80" && !IsLoopback(SplitAddress(host).host)) {
    throw Error(Code::kForbidden,
                "the Host must be localhost or a loopback address, since this daemon asks for no "
                "credentials");
  }
}

std::string Serialize(const http::fields& fields, unsigned status) {
  constexpr unsigned kHttp11 = 11;
  return boost::beast::buffers_to_string(http::fields::writer(fields, kHttp11, status).get());
}

std::string HeaderOf(const HttpResponse& response, bool keep_alive) {
  http::fields fields;
  fields.insert(http::field::content_type,
                response.json_length ? "application/octet-stream" : response.type);
  fields.insert(http::field::content_length, std::to_string(response.body.size()));
  fields.insert("X-Content-Type-Options", "nosniff");
  fields.insert(http::field::connection, keep_alive ? "keep-alive" : "close");
  if (response.json_length)
    fields.insert("Inference-Header-Content-Length", std::to_string(*response.json_length));
  if (response.type.starts_with("text/html")) {
    fields.insert("Content-Security-Policy",
                  "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'");
  }
  if (response.status == 401) fields.insert(http::field::www_authenticate, "Bearer");
  return Serialize(fields, response.status);
}

}  // namespace

struct HttpFrontend::Shared {
  explicit Shared(Services& services) : services(services) {
    const Credentials& credentials = services.credentials;
    if (credentials.tls()) {
      tls.emplace(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
      tls->use_certificate_chain(asio::buffer(credentials.certificate()));
      tls->use_private_key(asio::buffer(credentials.key()), asio::ssl::context::pem);
    }
    if (credentials.takes_certificates()) {
      // We verify the certificate after the handshake, and so can say what is wrong with it.
      SSL_CTX_set_verify(tls->native_handle(), SSL_VERIFY_PEER,
                         [](int, X509_STORE_CTX*) { return 1; });
      SSL_CTX_set_session_id_context(tls->native_handle(),
                                     reinterpret_cast<const unsigned char*>("npud"), 4);
    }
    // Short jobs run on these threads, so they must outnumber the jobs that can run at once.
    size_t count = 2;
    for (const auto& device : services.runtime.devices())
      count += kPriorities.size() * device->info().cores;
    while (threads.size() < count) threads.emplace_back([this] { io.run(); });
  }

  ~Shared() { io.stop(); }

  Services& services;
  std::optional<asio::ssl::context> tls;
  asio::io_context io;
  const asio::executor_work_guard<asio::io_context::executor_type> busy = asio::make_work_guard(io);
  std::vector<std::jthread> threads;
};

// Serves one HTTP connection. All its work runs on the connection's strand.
class HttpFrontend::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& frontend, Descriptor socket, Peer peer)
      : frontend_(frontend),
        peer_(std::move(peer)),
        strand_(asio::make_strand(frontend.io)),
        socket_(strand_, tcp::v6(), socket.get()),
        timeout_timer_(strand_),
        wake_(strand_) {
    socket.release();
    if (frontend.tls) tls_.emplace(socket_, *frontend.tls);
  }

  void Start() {
    asio::co_spawn(
        strand_, [self = shared_from_this()] { return self->Serve(); },
        [self = shared_from_this()](const std::exception_ptr&) { self->timeout_timer_.cancel(); });
  }

 private:
  // Serves requests until the connection ends. Throws if the connection fails.
  awaitable<void> Serve() {
    SetTimeout(kHeaderLimit);
    EnforceTimeout();
    if (tls_) co_await Handshake();
    for (bool keep_alive = true; keep_alive;) {
      if (buffer_.size() == 0 && !co_await ReadMore(kMaxHeaderBytes)) co_return;
      Parser parser;
      HttpResponse response;
      keep_alive = false;  // NOLINT(clang-analyzer-deadcode.DeadStores): It is read after a throw.
      try {
        HttpRequest request = co_await Receive(parser);
        keep_alive = parser.keep_alive();
        response = co_await Answer(std::move(request));
      } catch (const RejectedRequest& refusal) {
        response = refusal.response;
      } catch (const std::exception& exception) {
        response = HttpFailure(exception);
      }
      SetTimeout(frontend_.services.config.TimeToSend(/*is_upload=*/false));
      co_await Write(HeaderOf(response, keep_alive), std::move(response.body));
      SetTimeout(keep_alive ? kIdleLimit : seconds(2));
    }
    // Closing with input unread would reset the connection, and the caller might lose the response.
    socket_.shutdown(tcp::socket::shutdown_send);
    for (;;) co_await socket_.async_read_some(buffer_.prepare(kMaxHeaderBytes), use_awaitable);
  }

  awaitable<void> Handshake() {
    // NOLINTNEXTLINE(clang-analyzer-core.*): The analyzer does not know how a coroutine starts.
    co_await tls_->async_handshake(asio::ssl::stream_base::server, use_awaitable);
    if (const X509* own = SSL_get0_peer_certificate(tls_->native_handle()))
      chain_ = tls::ToPem(*own);
    const STACK_OF(X509)* others = SSL_get_peer_cert_chain(tls_->native_handle());
    for (int i = 0; i < sk_X509_num(others); ++i) chain_ += tls::ToPem(*sk_X509_value(others, i));
  }

  awaitable<HttpRequest> Receive(Parser& parser) {
    const Config& config = frontend_.services.config;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(config.max_request_size);
    SetTimeout(std::min(kHeaderLimit, config.request_timeout));
    while (!parser.is_header_done()) co_await Feed(parser, kMaxHeaderBytes);
    HttpRequest request = Admit(parser.get());
    if (!parser.is_done() && parser.get()[http::field::expect] == "100-continue")
      co_await Write(Serialize({}, 100), {});

    SetTimeout(config.TimeToSend(request.is_upload()));
    const auto counted = request.caller ? request.caller->CountCall() : CallerState::OpenRequest();
    std::vector<MemoryCharge> charges;
    for (size_t charged = kReadBytes; !parser.is_done();) {
      if (!request.caller) throw Error(Code::kInvalidArgument, "this route takes no body");
      co_await Feed(parser, kReadBytes);
      for (; charged < parser.get().body().size(); charged += kReadBytes) {
        charges.push_back(
            frontend_.services.runtime.pool().Charge(kReadBytes, request.caller->identity()));
      }
    }
    buffer_.shrink_to_fit();
    request.body = std::move(parser.get().body());
    co_return request;
  }

  // Makes every check that needs only the header, and returns the request without its body.
  HttpRequest Admit(const http::request_header<>& header) {
    Services& services = frontend_.services;
    HttpRequest request{header.method() == http::verb::post, PartsOf(header.target()),
                        std::string(header["Inference-Header-Content-Length"])};
    RefuseWebPages(header, request, !services.credentials.required());
    if (!request.post && header.method() != http::verb::get)
      throw RejectedRequest{HttpFailure(405, "the method must be GET or POST")};
    if (const std::string_view coding = header[http::field::content_encoding];
        !coding.empty() && coding != "identity") {
      throw RejectedRequest{HttpFailure(415, "compressed requests are not supported")};
    }
    if (request.is_public()) return request;
    peer_.name = services.credentials.Authenticate(header[http::field::authorization], chain_);
    request.caller = services.callers.Of(peer_);
    if (request.is_upload()) ModelRepository::CheckMayUpload(*request.caller->identity());
    if (request.is_monitoring()) request.viewer = services.access.Identify(Viewer());
    return request;
  }

  // Returns the peer to monitor as. A caller on this machine without credentials is its Unix user.
  Peer Viewer() {
    Peer viewer = peer_;
    if (viewer.name.empty())
      viewer.uid = LoopbackUser(socket_.native_handle()).value_or(viewer.uid);
    return viewer;
  }

  // Gives the parser the buffered bytes, and reads up to `read_bytes` more if it needs them.
  awaitable<void> Feed(Parser& parser, size_t read_bytes) {
    error_code error = http::error::need_more;
    if (buffer_.size() > 0) buffer_.consume(parser.put(buffer_.data(), error));
    if (error == http::error::body_limit) {
      throw RejectedRequest{
          HttpFailure(413, std::format("the body is larger than the max-request-size of {} bytes",
                                       frontend_.services.config.max_request_size))};
    }
    if (error == http::error::header_limit ||
        (error && buffer_.size() > kReadBytes + kMaxHeaderBytes)) {
      throw RejectedRequest{
          HttpFailure(431, std::format("the header is larger than {} bytes", kMaxHeaderBytes))};
    }
    if (error && error != http::error::need_more)
      throw Error(Code::kInvalidArgument, "the request is not HTTP/1.1: {}", error.message());
    if (error && !co_await ReadMore(read_bytes)) {
      throw RejectedRequest{HttpFailure(
          408, std::format("the request did not arrive whole within {} s", allowed_.count()))};
    }
  }

  awaitable<HttpResponse> Answer(HttpRequest request) {
    end_ = kNever;
    const auto answered = [weak = weak_from_this()](HttpAnswer answer) {
      const auto self = weak.lock();
      if (!self) return;
      asio::dispatch(self->strand_, [self, answer = std::move(answer)]() mutable {
        self->answer_ = std::move(answer);
        self->wake_.cancel();
      });
    };
    const auto caller_has_left = [socket = socket_.native_handle()] {
      pollfd state{socket, POLLRDHUP, 0};
      return poll(&state, 1, 0) == 1;
    };
    request.caller_has_left = caller_has_left;
    const std::shared_ptr<Job> job = RouteHttp(frontend_.services, std::move(request), answered);
    while (!answer_) {
      error_code woken;
      wake_.expires_after(std::chrono::milliseconds(20));
      co_await wake_.async_wait(asio::redirect_error(use_awaitable, woken));
      if (!answer_ && job && caller_has_left()) frontend_.services.runtime.scheduler().Cancel(*job);
    }
    co_return std::exchange(answer_, {})();
  }

  // Returns false if the time ran out, or the caller has no more to send.
  awaitable<bool> ReadMore(size_t maximum) {
    error_code error;
    auto token = asio::redirect_error(use_awaitable, error);
    const auto space = buffer_.prepare(maximum);
    if (tls_) {
      buffer_.commit(co_await tls_->async_read_some(space, token));
    } else {
      buffer_.commit(co_await socket_.async_read_some(space, token));
    }
    co_return !error && Clock::now() < end_;
  }

  awaitable<void> Write(std::string header, std::string body) {
    // A small body joins the header, so that both leave in one packet, even with TLS.
    if (body.size() < kMaxHeaderBytes) header += std::exchange(body, {});
    const std::array parts = {asio::buffer(header), asio::buffer(body)};
    if (tls_) {
      co_await asio::async_write(*tls_, parts, use_awaitable);
    } else {
      co_await asio::async_write(socket_, parts, use_awaitable);
    }
  }

  // Sets the deadline that EnforceTimeout() enforces. A timer per step would cost more than a short
  // job.
  void SetTimeout(seconds limit) { end_ = Clock::now() + (allowed_ = limit); }

  void EnforceTimeout() {
    error_code ignored;
    if (Clock::now() >= end_) std::ignore = socket_.cancel(ignored);
    timeout_timer_.expires_after(seconds(1));
    timeout_timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->EnforceTimeout();
    });
  }

  Shared& frontend_;
  Peer peer_;
  const asio::strand<asio::io_context::executor_type> strand_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::string chain_;
  boost::beast::flat_buffer buffer_;

  asio::steady_timer timeout_timer_;
  seconds allowed_{};
  Time end_;
  asio::steady_timer wake_;
  HttpAnswer answer_;
};

HttpFrontend::HttpFrontend(Services& services) : shared_(std::make_unique<Shared>(services)) {}

HttpFrontend::~HttpFrontend() = default;

void HttpFrontend::Adopt(Descriptor socket, const Peer& peer) {
  std::make_shared<Connection>(*shared_, std::move(socket), peer)->Start();
}

}  // namespace npud
