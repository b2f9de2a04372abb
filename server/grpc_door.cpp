#include "server/grpc_door.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>

#include "server/grpc_service.h"

namespace npud {

class GrpcDoor::Server {
 public:
  Server(Runtime& runtime, const std::shared_ptr<const Identity>& identity)
      : service_(runtime, identity) {
    constexpr int kMaxCalls = 2048;
    constexpr int kSpareThreads = 64;  // kept between calls; starting one costs more than a call
    grpc::ServerBuilder builder;
    builder.RegisterService(&service_);
    builder.SetMaxReceiveMessageSize(INT32_MAX);
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxCalls));
    server_ = builder.BuildAndStart();
    if (!server_) throw Error(Code::kInternal, "cannot start a gRPC server");
  }

  ~Server() { server_->Shutdown(std::chrono::system_clock::now()); }

  void Adopt(Descriptor socket) {
    fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    grpc::AddInsecureChannelFromFd(server_.get(), socket.release());
  }

  NpuService& service() { return service_; }

 private:
  NpuService service_;
  std::unique_ptr<grpc::Server> server_;
};

GrpcDoor::GrpcDoor(Runtime& runtime) : runtime_(runtime) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

GrpcDoor::~GrpcDoor() = default;

void GrpcDoor::Adopt(Descriptor socket, const Peer& peer,
                     const std::shared_ptr<const Identity>& identity) {
  const Lock lock(mutex_);
  auto found = servers_.find(peer);
  if (found == servers_.end()) {
    found = servers_.emplace(peer, std::make_unique<Server>(runtime_, identity)).first;
  }
  found->second->Adopt(std::move(socket));
}

void GrpcDoor::ReleaseUnused() {
  const Lock lock(mutex_);
  for (const auto& [peer, server] : servers_) server->service().ReleaseUnused();
}

}  // namespace npud
