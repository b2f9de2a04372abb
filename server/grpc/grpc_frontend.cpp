#include "server/grpc/grpc_frontend.h"

#include <absl/synchronization/mutex.h>
#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>

#include "proto/network.h"
#include "server/grpc/rpc.h"

namespace npud {
namespace {

// Refuses unauthenticated callers before gRPC reads their messages, even for server reflection.
class AuthProcessor : public grpc::AuthMetadataProcessor {
 public:
  explicit AuthProcessor(Credentials& credentials) : credentials_(credentials) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* context, OutputMetadata*,
                       OutputMetadata*) override try {
    Authenticate(credentials_, metadata, context);
    return grpc::Status::OK;
  } catch (const std::exception& exception) {
    return ToStatus(exception);
  }

 private:
  Credentials& credentials_;
};

std::shared_ptr<grpc::ServerCredentials> NetworkCredentials(Credentials& credentials) {
  if (!credentials.tls()) return grpc::InsecureServerCredentials();
  // The handshake proves that the caller has the certificate's key. We verify the certificate, and
  // so can say what is wrong with it.
  grpc::SslServerCredentialsOptions options(
      credentials.takes_certificates() ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_BUT_DONT_VERIFY
                                       : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_key_cert_pairs.push_back({credentials.key(), credentials.certificate()});
  auto result = grpc::SslServerCredentials(options);
  result->SetAuthMetadataProcessor(std::make_shared<AuthProcessor>(credentials));
  return result;
}

}  // namespace

class GrpcFrontend::Server {
 public:
  Server(Services& services, const Peer& peer, StallWatch& stalls)
      : handler_(services, peer, stalls) {
    constexpr int kMaxThreads = 8192;
    // Starting a thread costs more than a call, but many spare ones take turns with cold caches.
    constexpr int kSpareThreads = 3;
    constexpr uint64_t kSpareMemory = uint64_t{1} << 30U;
    constexpr uint64_t kLargestProbe = 4096;
    const uint64_t largest = peer.probe ? kLargestProbe : services.config.max_request_size;
    grpc::ServerBuilder builder;
    for (const auto create :
         {NewNpuService, NewInferenceService, NewSessionService, NewHealthService}) {
      if (peer.probe && create != NewHealthService) continue;
      builder.RegisterService(services_.emplace_back(create(handler_)).get());
    }
    builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<uint64_t>(largest, INT32_MAX)));
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
    builder.SetResourceQuota(
        grpc::ResourceQuota()
            .SetMaxThreads(kMaxThreads)
            .Resize(std::min<uint64_t>(2 * largest + kSpareMemory / (peer.probe ? 16 : 1),
                                       SIZE_MAX / 2)));
    if (!peer.local()) {
      for (const auto& [name, value] : network::kSettings) builder.AddChannelArgument(name, value);
      builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
      builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 300'000);
      acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          peer.probe ? grpc::InsecureServerCredentials()
                     : NetworkCredentials(services.credentials));
    }
    server_ = builder.BuildAndStart();
    if (!server_) throw Error(Code::kInternal, "cannot start a gRPC server");
  }

  ~Server() { server_->Shutdown(std::chrono::system_clock::now()); }

  void Adopt(Descriptor socket) {
    fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    if (!acceptor_) return grpc::AddInsecureChannelFromFd(server_.get(), socket.release());
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket.release();
    acceptor_->HandleNewConnection(&connection);
  }

 private:
  RpcHandler handler_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

GrpcFrontend::GrpcFrontend(Services& services)
    : services_(services), stalls_(std::make_unique<StallWatch>()) {
  // Any unauthenticated peer could fill the log with failed handshakes.
  gpr_set_log_function(
      [](gpr_log_func_args* entry) { spdlog::debug("gRPC: {}", Printable(entry->message)); });
  // Debian's Abseil checks every lock for cycles, as a debug build does.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcFrontend::~GrpcFrontend() = default;

void GrpcFrontend::Adopt(Descriptor socket, const Peer& peer) {
  const Lock lock(mutex_);
  auto found = servers_.find(peer);
  if (found == servers_.end())
    found = servers_.emplace(peer, std::make_unique<Server>(services_, peer, *stalls_)).first;
  found->second->Adopt(std::move(socket));
}

}  // namespace npud
