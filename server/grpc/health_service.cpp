// Implements the gRPC service of health.proto.

#include "health/health.grpc.pb.h"
#include "server/grpc/rpc.h"

namespace npud {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using std::chrono::milliseconds;

HealthCheckResponse HealthOf(const Rpc& rpc, const std::string& service) {
  HealthCheckResponse response;
  response.set_status(rpc.services.ready ? HealthCheckResponse::SERVING
                                         : HealthCheckResponse::NOT_SERVING);
  if (!service.empty() && service != "npud.v1.Npu" && service != "inference.GRPCInferenceService") {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  }
  return response;
}

class HealthService final : public RpcService<grpc::health::v1::Health::StreamedService> {
 public:
  using RpcService::RpcService;

  NPUD_UNARY_RPC(Check, HealthCheckRequest, HealthCheckResponse) {
    HealthCheckResponse response = HealthOf(rpc, request.service());
    if (response.status() != HealthCheckResponse::SERVICE_UNKNOWN) return response;
    throw Error(Code::kUnknownHandle, "there is no service \"{}\"", Printable(request.service()));
  }

  NPUD_STREAMING_RPC(StreamedWatch,
                     grpc::ServerSplitStreamer<HealthCheckRequest, HealthCheckResponse>) {
    HealthCheckRequest request;
    if (!stream.Read(&request)) return;
    for (auto sent = HealthCheckResponse::UNKNOWN; !rpc.context.IsCancelled();
         std::this_thread::sleep_for(milliseconds(200))) {
      const HealthCheckResponse now = HealthOf(rpc, request.service());
      if (std::exchange(sent, now.status()) != now.status() && !stream.Write(now)) return;
    }
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewHealthService(RpcHandler& handler) {
  return std::make_unique<HealthService>(handler);
}

}  // namespace npud
