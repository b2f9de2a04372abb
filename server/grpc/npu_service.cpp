// Implements the gRPC service of npu.proto.

#include "npud/v1/npu.grpc.pb.h"
#include "server/api/forward.h"
#include "server/api/handlers.h"
#include "server/grpc/rpc.h"

namespace npud {
namespace {

using std::chrono::milliseconds;

class NpuService final : public RpcService<v1::Npu::StreamedService> {
 public:
  using RpcService::RpcService;

  NPUD_STREAMING_RPC(Attach, grpc::ServerReaderWriter<v1::AttachResponse, v1::AttachRequest>) {
    v1::AttachRequest request;
    if (!stream.Read(&request)) return;
    v1::AttachResponse response;
    response.set_token(rpc.caller.Attach(request.name()));
    for (bool open = stream.Write(response); open;) open = stream.Read(&request);
    rpc.caller.Detach(response.token());
  }

  NPUD_UNARY_RPC(LoadModel, v1::LoadModelRequest, v1::LoadModelResponse, /*is_upload=*/true) {
    return npud::LoadModel(
        rpc.services.repository, *rpc.client(),
        {std::as_bytes(std::span(request.model())), request.sha256(), request.name()});
  }

  NPUD_UNARY_RPC(CreateTask, v1::CreateTaskRequest, v1::CreateTaskResponse) {
    return npud::CreateTask(*rpc.client(), request);
  }

  NPUD_UNARY_RPC(Forward, v1::ForwardRequest, v1::ForwardResponse) {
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

  NPUD_UNARY_RPC(Query, v1::QueryRequest, v1::QueryResponse) {
    const auto client = rpc.client();
    const Handle job{request.job()};
    const auto future = client->Find<JobFuture>(job);
    v1::QueryResponse response;
    if (!(request.wait() ? rpc.Await(*future) : future->WaitFor({}))) return response;
    client->Release(job);  // If two calls query one job, this throws in the second.
    response.set_finished(true);
    AddTensors(future->Collect(), *response.mutable_outputs());
    return response;
  }

  NPUD_UNARY_RPC(Release, v1::ReleaseRequest, v1::ReleaseResponse) {
    rpc.client()->Release(Handle{request.handle()});
    return {};
  }

  NPUD_UNARY_RPC(ListOperators, v1::ListOperatorsRequest, v1::ListOperatorsResponse) {
    return npud::ListOperators(*rpc.client(), request);
  }

  NPUD_UNARY_RPC(Profile, v1::ProfileRequest, v1::ProfileResponse) {
    return npud::Profile(*rpc.client(), request);
  }

  NPUD_UNARY_RPC(Dump, v1::DumpRequest, v1::DumpResponse) {
    return npud::Dump(*rpc.client(), request);
  }

  NPUD_UNARY_RPC(ListDevices, v1::ListDevicesRequest, v1::ListDevicesResponse) {
    v1::ListDevicesResponse response;
    AddDevices(rpc.services.runtime, *response.mutable_devices());
    return response;
  }

  NPUD_UNARY_RPC(QueryLoad, v1::QueryLoadRequest, v1::DeviceLoad) {
    return ToMessage(rpc.services.runtime.scheduler().load(request.device()));
  }

  NPUD_STREAMING_RPC(StreamedWatchLoad,
                     grpc::ServerSplitStreamer<v1::WatchLoadRequest, v1::DeviceLoad>) {
    v1::WatchLoadRequest request;
    if (!stream.Read(&request)) return;
    Scheduler& scheduler = rpc.services.runtime.scheduler();
    const size_t watched = request.device();
    const milliseconds interval(request.interval_ms() == 0 ? 10 : request.interval_ms());
    std::atomic<uint32_t> changed = 0;
    const auto watching = scheduler.WatchLoad([&](size_t device, const Load&) {
      if (device == watched && changed.exchange(1) == 0) FutexWake(changed);
    });

    constexpr Duration kIdlePollInterval = milliseconds(500);
    std::optional<Load> sent;
    for (Time next{}; !rpc.context.IsCancelled();) {
      if (const Time now = Clock::now(); now < next) {
        std::this_thread::sleep_for(std::min(next - now, kIdlePollInterval));
        continue;
      }
      changed = 0;
      const Load load = scheduler.load(watched);
      if (load == sent) {
        FutexWait(changed, 0, kIdlePollInterval);
        continue;
      }
      if (!stream.Write(ToMessage(load))) return;
      sent = load;
      next = Clock::now() + interval;
    }
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewNpuService(RpcHandler& handler) {
  return std::make_unique<NpuService>(handler);
}

}  // namespace npud
