#include "server/grpc_service.h"

#include <random>

#include "server/handlers.h"

namespace npud {
namespace {

using std::chrono::milliseconds;

// How often a waiting call looks whether its caller has left.
constexpr Duration kLookInterval = milliseconds(10);

grpc::StatusCode GrpcCode(Code code) {
  switch (code) {
    case Code::kOk:
    case Code::kInternal:
      break;
    case Code::kInvalidArgument:
    case Code::kInputMismatch:
    case Code::kOutputMismatch:
    case Code::kModelSize:
    case Code::kModelMalformed:
    case Code::kModelUnusable:
    case Code::kNullPointer:
    case Code::kUnknownFormat:
    case Code::kRunFailed:
      return grpc::INVALID_ARGUMENT;
    case Code::kUnknownModel:
    case Code::kUnknownTask:
    case Code::kUnknownHandle:
    case Code::kUnknownDevice:
      return grpc::NOT_FOUND;
    case Code::kUnsupportedType:
    case Code::kUnsupported:
      return grpc::UNIMPLEMENTED;
    case Code::kOutOfMemory:
    case Code::kLimit:
    case Code::kQueueFull:
      return grpc::RESOURCE_EXHAUSTED;
    case Code::kDeadline:
      return grpc::DEADLINE_EXCEEDED;
    case Code::kCancelled:
      return grpc::CANCELLED;
    case Code::kUnavailable:
      return grpc::UNAVAILABLE;
    case Code::kNotInitialised:
      return grpc::FAILED_PRECONDITION;
  }
  return grpc::INTERNAL;
}

template <typename Call>
grpc::Status Guarded(const Call& call) try {
  call();
  return grpc::Status::OK;
} catch (const std::exception& exception) {
  const Error error = AsError(exception);
  return {GrpcCode(error.code()), Printable(error.what())};
}

// Whether the job finished before the caller left.
bool Await(const Receipt& receipt, const grpc::ServerContext& context) {
  while (!receipt.WaitFor(kLookInterval)) {
    if (context.IsCancelled()) return false;
  }
  return true;
}

Time DeadlineOf(const grpc::ServerContext& context) {
  const auto now = std::chrono::system_clock::now();
  const auto deadline = context.deadline();
  return deadline > now + std::chrono::years(1) ? kNever : Clock::now() + (deadline - now);
}

std::string NewToken() {
  std::random_device random;
  return Text(random(), "-", random(), "-", random(), "-", random());
}

}  // namespace

void NpuService::ReleaseUnused() {
  std::shared_ptr<Client> client;
  {
    const Lock lock(mutex_);
    client = tokenless_;
  }
  if (!client) return;
  client->ReleaseUnused();
  const Lock lock(mutex_);
  const bool in_use = client.use_count() > 2;
  if (!in_use && client->holdings().counts == Client::Holdings().counts) tokenless_.reset();
}

grpc::Status NpuService::Attach(
    Context*, grpc::ServerReaderWriter<v1::AttachResponse, v1::AttachRequest>* stream) {
  return Guarded([&] {
    v1::AttachRequest request;
    if (!stream->Read(&request)) return;
    const auto client = runtime_.Connect(identity_, request.name(), 0);
    v1::AttachResponse response;
    response.set_token(NewToken());
    {
      const Lock lock(mutex_);
      attached_.emplace(response.token(), client);
    }
    for (bool open = stream->Write(response); open;) open = stream->Read(&request);
    client->Close();
    const Lock lock(mutex_);
    attached_.erase(response.token());
  });
}

grpc::Status NpuService::LoadModel(Context* context, const v1::LoadModelRequest* request,
                                   v1::LoadModelResponse* response) {
  return Guarded([&] {
    *response = npud::LoadModel(*ClientOf(*context), std::as_bytes(std::span(request->model())));
  });
}

grpc::Status NpuService::CreateTask(Context* context, const v1::CreateTaskRequest* request,
                                    v1::CreateTaskResponse* response) {
  return Guarded([&] { *response = npud::CreateTask(*ClientOf(*context), *request); });
}

grpc::Status NpuService::Forward(Context* context, const v1::ForwardRequest* request,
                                 v1::ForwardResponse* response) {
  return Guarded([&] {
    const auto client = ClientOf(*context);
    const auto receipt = std::make_shared<Receipt>();
    const auto job = MakeJob(*client, *request);
    job->done = [receipt](Outcome outcome) { receipt->Finish(std::move(outcome)); };
    Scheduler& scheduler = runtime_.scheduler();
    if (request->asynchronous()) {
      const Handle handle = client->Hold(receipt);
      try {
        scheduler.Submit(job);
      } catch (const Error&) {
        client->Release(handle);
        throw;
      }
      response->set_job(Raw(handle));
      return;
    }
    job->deadline = std::min(job->deadline, DeadlineOf(*context));
    scheduler.Submit(job);
    if (!Await(*receipt, *context)) {
      scheduler.Cancel(*job);
      throw Error(Code::kCancelled, "the caller has left");
    }
    AddTensors(receipt->Collect(), *response->mutable_outputs());
  });
}

grpc::Status NpuService::Query(Context* context, const v1::QueryRequest* request,
                               v1::QueryResponse* response) {
  return Guarded([&] {
    const auto client = ClientOf(*context);
    const Handle job{request->job()};
    const auto receipt = client->Find<Receipt>(job);
    if (!(request->wait() ? Await(*receipt, *context) : receipt->WaitFor({}))) return;
    client->Release(job);  // of two calls for one job, this stops the second
    response->set_finished(true);
    AddTensors(receipt->Collect(), *response->mutable_outputs());
  });
}

grpc::Status NpuService::Release(Context* context, const v1::ReleaseRequest* request,
                                 v1::ReleaseResponse*) {
  return Guarded([&] { ClientOf(*context)->Release(Handle{request->handle()}); });
}

grpc::Status NpuService::ListOperators(Context* context, const v1::ListOperatorsRequest* request,
                                       v1::ListOperatorsResponse* response) {
  return Guarded([&] { *response = npud::ListOperators(*ClientOf(*context), *request); });
}

grpc::Status NpuService::Profile(Context* context, const v1::ProfileRequest* request,
                                 v1::ProfileResponse* response) {
  return Guarded([&] { *response = npud::Profile(*ClientOf(*context), *request); });
}

grpc::Status NpuService::Dump(Context* context, const v1::DumpRequest* request,
                              v1::DumpResponse* response) {
  return Guarded([&] { *response = npud::Dump(*ClientOf(*context), *request); });
}

grpc::Status NpuService::ListDevices(Context*, const v1::ListDevicesRequest*,
                                     v1::ListDevicesResponse* response) {
  return Guarded([&] { AddDevices(runtime_, *response->mutable_devices()); });
}

grpc::Status NpuService::QueryLoad(Context*, const v1::QueryLoadRequest* request,
                                   v1::DeviceLoad* response) {
  return Guarded([&] { *response = ToMessage(runtime_.scheduler().load(request->device())); });
}

grpc::Status NpuService::WatchLoad(Context* context, const v1::WatchLoadRequest* request,
                                   grpc::ServerWriter<v1::DeviceLoad>* stream) {
  return Guarded([&] {
    Scheduler& scheduler = runtime_.scheduler();
    const size_t watched = request->device();
    const milliseconds interval(request->interval_ms() == 0 ? 10 : request->interval_ms());
    std::atomic<uint32_t> changed = 0;
    const auto watching = scheduler.Watch([&](size_t device, const Load&) {
      if (device == watched && changed.exchange(1) == 0) FutexWake(changed);
    });

    constexpr Duration kIdleLookInterval = milliseconds(500);
    std::optional<Load> sent;
    for (Time next{}; !context->IsCancelled();) {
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
      if (!stream->Write(ToMessage(load))) return;
      sent = load;
      next = Clock::now() + interval;
    }
  });
}

std::shared_ptr<Client> NpuService::ClientOf(const Context& context) {
  const auto token = context.client_metadata().find("npud-token");
  const Lock lock(mutex_);
  if (token == context.client_metadata().end()) {
    if (!tokenless_) tokenless_ = runtime_.Connect(identity_, "gRPC calls without a token", 0);
    return tokenless_;
  }
  const auto found = attached_.find(std::string_view(token->second.data(), token->second.size()));
  if (found == attached_.end()) {
    throw Error(Code::kUnknownHandle,
                "the npud-token belongs to no open Attach stream; attach again");
  }
  return found->second;
}

}  // namespace npud
