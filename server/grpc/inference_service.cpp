// Implements the gRPC service of inference.proto, which is the Open Inference Protocol.

#include "inference/inference.grpc.pb.h"
#include "server/api/inference.h"
#include "server/grpc/rpc.h"

namespace npud {
namespace {

using namespace inference;

class InferenceService final : public RpcService<GRPCInferenceService::StreamedService> {
 public:
  using RpcService::RpcService;

  NPUD_UNARY_RPC(ModelInfer, ModelInferRequest, ModelInferResponse) {
    Inference inference(rpc.services, rpc.caller, request);
    return inference.Respond(rpc.Run(inference.job()));
  }

  NPUD_STREAMING_RPC(ModelStreamInfer,
                     grpc::ServerReaderWriter<ModelStreamInferResponse, ModelInferRequest>) {
    for (ModelInferRequest request; stream.Read(&request);) {
      ModelStreamInferResponse response;
      try {
        *response.mutable_infer_response() = ServeModelInfer(rpc, request);
      } catch (const std::exception& exception) {
        response.set_error_message(Printable(exception.what()));
        response.mutable_infer_response()->set_id(request.id());
      }
      if (!stream.Write(response)) return;
    }
  }

  NPUD_UNARY_RPC(ServerLive, ServerLiveRequest, ServerLiveResponse) {
    ServerLiveResponse response;
    response.set_live(true);
    return response;
  }

  NPUD_UNARY_RPC(ServerReady, ServerReadyRequest, ServerReadyResponse) {
    ServerReadyResponse response;
    response.set_ready(rpc.services.ready);
    return response;
  }

  NPUD_UNARY_RPC(ServerMetadata, ServerMetadataRequest, ServerMetadataResponse) {
    return npud::ServerMetadata();
  }

  NPUD_UNARY_RPC(ModelReady, ModelReadyRequest, ModelReadyResponse) {
    ModelReadyResponse response;
    response.set_ready(
        npud::ModelReady(rpc.services, rpc.caller, request.name(), request.version()));
    return response;
  }

  NPUD_UNARY_RPC(ModelMetadata, ModelMetadataRequest, ModelMetadataResponse) {
    return npud::ModelMetadata(rpc.services, rpc.caller, request.name(), request.version());
  }

  NPUD_UNARY_RPC(ModelConfig, ModelConfigRequest, ModelConfigResponse) {
    ModelConfigResponse response;
    *response.mutable_config() =
        ConfigOf(npud::ModelMetadata(rpc.services, rpc.caller, request.name(), request.version()));
    return response;
  }

  NPUD_UNARY_RPC(RepositoryIndex, RepositoryIndexRequest, RepositoryIndexResponse) {
    return npud::RepositoryIndex(rpc.services, rpc.caller, request.ready());
  }

  NPUD_UNARY_RPC(RepositoryModelLoad, RepositoryModelLoadRequest, RepositoryModelLoadResponse,
                 /*is_upload=*/true) {
    npud::RepositoryModelLoad(rpc.services, rpc.caller, request);
    return {};
  }

  NPUD_UNARY_RPC(RepositoryModelUnload, RepositoryModelUnloadRequest,
                 RepositoryModelUnloadResponse) {
    rpc.services.repository.Withdraw(*rpc.caller.identity(), request.model_name());
    return {};
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewInferenceService(RpcHandler& handler) {
  return std::make_unique<InferenceService>(handler);
}

}  // namespace npud
