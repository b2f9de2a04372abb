// The methods of npu.proto, inference.proto and health.proto.

#include "health/health.pb.h"
#include "server/grpc/rpc.h"
#include "server/api/handlers.h"
#include "server/api/inference.h"

namespace npud {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using std::chrono::milliseconds;

void Attach(const Rpc& rpc, GrpcService::Stream<v1::AttachRequest, v1::AttachResponse>& stream) {
  v1::AttachRequest request;
  if (!stream.Read(&request)) return;
  v1::AttachResponse response;
  response.set_token(rpc.caller.Attach(request.name()));
  for (bool open = stream.Write(response); open;) open = stream.Read(&request);
  rpc.caller.Detach(response.token());
}

v1::ForwardResponse Forward(const Rpc& rpc, v1::ForwardRequest& request) {
  const auto client = rpc.client();
  const auto job = MakeJob(*client, request);
  v1::ForwardResponse response;
  if (!request.asynchronous()) {
    AddTensors(rpc.Run(job), *response.mutable_outputs());
    return response;
  }
  const auto future = std::make_shared<JobFuture>(std::move(job->charge));
  job->done = [future](Outcome outcome) { future->Finish(std::move(outcome)); };
  const Handle handle = client->Hold(future);
  try {
    rpc.services.runtime.scheduler().Submit(job);
  } catch (const Error&) {
    client->Release(handle);
    throw;
  }
  response.set_job(Raw(handle));
  return response;
}

v1::QueryResponse Query(const Rpc& rpc, v1::QueryRequest& request) {
  const auto client = rpc.client();
  const Handle job{request.job()};
  const auto future = client->Find<JobFuture>(job);
  v1::QueryResponse response;
  if (!(request.wait() ? rpc.Await(*future) : future->WaitFor({}))) return response;
  client->Release(job);  // of two calls for one job, this stops the second
  response.set_finished(true);
  AddTensors(future->Collect(), *response.mutable_outputs());
  return response;
}

void WatchLoad(const Rpc& rpc, GrpcService::Stream<v1::WatchLoadRequest, v1::DeviceLoad>& stream) {
  v1::WatchLoadRequest request;
  if (!stream.Read(&request)) return;
  Scheduler& scheduler = rpc.services.runtime.scheduler();
  const size_t watched = request.device();
  const milliseconds interval(request.interval_ms() == 0 ? 10 : request.interval_ms());
  std::atomic<uint32_t> changed = 0;
  const auto watching = scheduler.Watch([&](size_t device, const Load&) {
    if (device == watched && changed.exchange(1) == 0) FutexWake(changed);
  });

  constexpr Duration kIdleLookInterval = milliseconds(500);
  std::optional<Load> sent;
  for (Time next{}; !rpc.context.IsCancelled();) {
    if (const Time now = Clock::now(); now < next) {
      std::this_thread::sleep_for(std::min(next - now, kIdleLookInterval));
      continue;
    }
    changed = 0;
    const Load load = scheduler.load(watched);
    if (load == sent) {
      FutexWait(changed, 0, kIdleLookInterval);
      continue;
    }
    if (!stream.Write(ToMessage(load))) return;
    sent = load;
    next = Clock::now() + interval;
  }
}

inference::ModelInferResponse Infer(const Rpc& rpc, inference::ModelInferRequest& request) {
  Inference inference(rpc.services, rpc.caller, request);
  return inference.Respond(rpc.Run(inference.job()));
}

void StreamInfer(const Rpc& rpc, GrpcService::Stream<inference::ModelInferRequest,
                                                     inference::ModelStreamInferResponse>& stream) {
  for (inference::ModelInferRequest request; stream.Read(&request);) {
    inference::ModelStreamInferResponse response;
    try {
      *response.mutable_infer_response() = Infer(rpc, request);
    } catch (const std::exception& exception) {
      response.set_error_message(Printable(exception.what()));
      response.mutable_infer_response()->set_id(request.id());
    }
    if (!stream.Write(response)) return;
  }
}

HealthCheckResponse HealthOf(const Rpc& rpc, const std::string& service) {
  HealthCheckResponse response;
  response.set_status(rpc.services.ready ? HealthCheckResponse::SERVING
                                         : HealthCheckResponse::NOT_SERVING);
  if (!service.empty() && service != "npud.v1.Npu" && service != "inference.GRPCInferenceService") {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  }
  return response;
}

HealthCheckResponse CheckHealth(const Rpc& rpc, HealthCheckRequest& request) {
  HealthCheckResponse response = HealthOf(rpc, request.service());
  if (response.status() != HealthCheckResponse::SERVICE_UNKNOWN) return response;
  throw Error(Code::kUnknownHandle, "there is no service \"{}\"", Printable(request.service()));
}

void WatchHealth(const Rpc& rpc,
                 GrpcService::Stream<HealthCheckRequest, HealthCheckResponse>& stream) {
  HealthCheckRequest request;
  if (!stream.Read(&request)) return;
  for (auto sent = HealthCheckResponse::UNKNOWN; !rpc.context.IsCancelled();
       std::this_thread::sleep_for(milliseconds(200))) {
    const HealthCheckResponse now = HealthOf(rpc, request.service());
    if (std::exchange(sent, now.status()) != now.status() && !stream.Write(now)) return;
  }
}

}  // namespace

void AddHealthMethods(GrpcService& service) {
  service.AddUnary("/grpc.health.v1.Health/Check", CheckHealth);
  service.AddStreaming<HealthCheckRequest, HealthCheckResponse>("/grpc.health.v1.Health/Watch",
                                                                WatchHealth);
}

void AddNpuMethods(GrpcService& service) {
  service.AddStreaming<v1::AttachRequest, v1::AttachResponse>("/npud.v1.Npu/Attach", Attach);
  service.AddStreaming<v1::WatchLoadRequest, v1::DeviceLoad>("/npud.v1.Npu/WatchLoad", WatchLoad);
  service.AddUnary("/npud.v1.Npu/Forward", Forward);
  service.AddUnary("/npud.v1.Npu/Query", Query);
  service.AddUnary(
      "/npud.v1.Npu/LoadModel",
      +[](const Rpc& rpc, v1::LoadModelRequest& request) {
        return LoadModel(
            rpc.services.repository, *rpc.client(),
            {std::as_bytes(std::span(request.model())), request.sha256(), request.name()});
      },
      /*is_upload=*/true);
  service.AddUnary(
      "/npud.v1.Npu/CreateTask", +[](const Rpc& rpc, v1::CreateTaskRequest& request) {
        return CreateTask(*rpc.client(), request);
      });
  service.AddUnary(
      "/npud.v1.Npu/Release", +[](const Rpc& rpc, v1::ReleaseRequest& request) {
        rpc.client()->Release(Handle{request.handle()});
        return v1::ReleaseResponse();
      });
  service.AddUnary(
      "/npud.v1.Npu/ListOperators", +[](const Rpc& rpc, v1::ListOperatorsRequest& request) {
        return ListOperators(*rpc.client(), request);
      });
  service.AddUnary(
      "/npud.v1.Npu/Profile",
      +[](const Rpc& rpc, v1::ProfileRequest& request) { return Profile(*rpc.client(), request); });
  service.AddUnary(
      "/npud.v1.Npu/Dump",
      +[](const Rpc& rpc, v1::DumpRequest& request) { return Dump(*rpc.client(), request); });
  service.AddUnary(
      "/npud.v1.Npu/ListDevices", +[](const Rpc& rpc, v1::ListDevicesRequest&) {
        v1::ListDevicesResponse response;
        AddDevices(rpc.services.runtime, *response.mutable_devices());
        return response;
      });
  service.AddUnary(
      "/npud.v1.Npu/QueryLoad", +[](const Rpc& rpc, v1::QueryLoadRequest& request) {
        return ToMessage(rpc.services.runtime.scheduler().load(request.device()));
      });
}

void AddInferenceMethods(GrpcService& service) {
  using namespace inference;
  service.AddUnary("/inference.GRPCInferenceService/ModelInfer", Infer);
  service.AddStreaming<ModelInferRequest, ModelStreamInferResponse>(
      "/inference.GRPCInferenceService/ModelStreamInfer", StreamInfer);
  service.AddUnary(
      "/inference.GRPCInferenceService/ServerLive", +[](const Rpc&, ServerLiveRequest&) {
        ServerLiveResponse response;
        response.set_live(true);
        return response;
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/ServerReady", +[](const Rpc& rpc, ServerReadyRequest&) {
        ServerReadyResponse response;
        response.set_ready(rpc.services.ready);
        return response;
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/ServerMetadata",
      +[](const Rpc&, ServerMetadataRequest&) { return ServerMetadata(); });
  service.AddUnary(
      "/inference.GRPCInferenceService/ModelReady",
      +[](const Rpc& rpc, ModelReadyRequest& request) {
        ModelReadyResponse response;
        response.set_ready(ModelReady(rpc.services, rpc.caller, request.name(), request.version()));
        return response;
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/ModelMetadata",
      +[](const Rpc& rpc, ModelMetadataRequest& request) {
        return ModelMetadata(rpc.services, rpc.caller, request.name(), request.version());
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/ModelConfig",
      +[](const Rpc& rpc, ModelConfigRequest& request) {
        ModelConfigResponse response;
        *response.mutable_config() =
            ConfigOf(ModelMetadata(rpc.services, rpc.caller, request.name(), request.version()));
        return response;
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/RepositoryIndex",
      +[](const Rpc& rpc, RepositoryIndexRequest& request) {
        return RepositoryIndex(rpc.services, rpc.caller, request.ready());
      });
  service.AddUnary(
      "/inference.GRPCInferenceService/RepositoryModelLoad",
      +[](const Rpc& rpc, RepositoryModelLoadRequest& request) {
        RepositoryModelLoad(rpc.services, rpc.caller, request);
        return RepositoryModelLoadResponse();
      },
      /*is_upload=*/true);
  service.AddUnary(
      "/inference.GRPCInferenceService/RepositoryModelUnload",
      +[](const Rpc& rpc, RepositoryModelUnloadRequest& request) {
        rpc.services.repository.Withdraw(*rpc.caller.identity(), request.model_name());
        return RepositoryModelUnloadResponse();
      });
}

}  // namespace npud
