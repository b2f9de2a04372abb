// npud.v1.Npu, for the callers of one identity.
#pragma once

#include <map>

#include "npud/v1/npu.grpc.pb.h"
#include "runtime/client.h"

namespace npud {

// Uses gRPC's synchronous API, a thread for each call. In gRPC 1.51 the callback API's threads
// nap for 100 ms after each idle second, which would delay one in ten occasional calls.
class NpuService : public v1::Npu::Service {
 public:
  NpuService(Runtime& runtime, std::shared_ptr<const Identity> identity)
      : runtime_(runtime), identity_(std::move(identity)) {}

  // Releases what callers without a token have not used since the previous call.
  void ReleaseUnused();

 private:
  using Context = grpc::ServerContext;
  using Status = grpc::Status;

  Status Attach(Context* context,
                grpc::ServerReaderWriter<v1::AttachResponse, v1::AttachRequest>* stream) override;
  Status LoadModel(Context* context, const v1::LoadModelRequest* request,
                   v1::LoadModelResponse* response) override;
  Status CreateTask(Context* context, const v1::CreateTaskRequest* request,
                    v1::CreateTaskResponse* response) override;
  Status Forward(Context* context, const v1::ForwardRequest* request,
                 v1::ForwardResponse* response) override;
  Status Query(Context* context, const v1::QueryRequest* request,
               v1::QueryResponse* response) override;
  Status Release(Context* context, const v1::ReleaseRequest* request,
                 v1::ReleaseResponse* response) override;
  Status ListOperators(Context* context, const v1::ListOperatorsRequest* request,
                       v1::ListOperatorsResponse* response) override;
  Status Profile(Context* context, const v1::ProfileRequest* request,
                 v1::ProfileResponse* response) override;
  Status Dump(Context* context, const v1::DumpRequest* request,
              v1::DumpResponse* response) override;
  Status ListDevices(Context* context, const v1::ListDevicesRequest* request,
                     v1::ListDevicesResponse* response) override;
  Status QueryLoad(Context* context, const v1::QueryLoadRequest* request,
                   v1::DeviceLoad* response) override;
  Status WatchLoad(Context* context, const v1::WatchLoadRequest* request,
                   grpc::ServerWriter<v1::DeviceLoad>* stream) override;

  std::shared_ptr<Client> ClientOf(const Context& context);

  Runtime& runtime_;
  const std::shared_ptr<const Identity> identity_;

  Mutex mutex_;
  std::map<std::string, std::shared_ptr<Client>, std::less<>> attached_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<Client> tokenless_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
