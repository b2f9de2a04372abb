// What all our gRPC methods have in common: who calls, how errors leave, and the limits on a call.
//
// They use gRPC's synchronous API, a thread for each call. In gRPC 1.51 the callback API's threads
// nap for 100 ms after each idle second, which would delay one in ten occasional calls.
#pragma once

#include <grpcpp/impl/codegen/method_handler.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <list>

#include "server/services.h"

namespace npud {

// Ends the calls whose caller takes too long to send its request, or to take its response.
class StallWatch {
 public:
  StallWatch();

  // Watches the call while the result lives. Thread-safe.
  std::shared_ptr<void> Watch(grpc::ServerContext& context, std::chrono::seconds limit);

 private:
  struct Watched {
    grpc::ServerContext* context;
    std::chrono::seconds limit;
    Time end;
  };

  Mutex mutex_;
  std::list<Watched> watched_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any never_;
  std::jthread thread_;
};

// The name that a network caller has proved, as Credentials::Authenticate() gives it.
std::string Authenticate(Credentials& credentials,
                         const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                         const grpc::AuthContext* context);
grpc::Status ToStatus(const std::exception& exception);

// A call whose caller is known.
struct Rpc {
  Services& services;
  CallerState& caller;
  grpc::ServerContext& context;

  // That of the call's npud-token, or else the identity's shared one.
  std::shared_ptr<Client> client() const;
  // Whether the job finished before the caller left.
  bool Await(const JobFuture& future) const;
  // Runs a job within the call's deadline. Throws its error.
  std::vector<Tensor> Run(const std::shared_ptr<Job>& job) const;
};

// One service of a .proto file, for one peer or for all callers of one network listener.
class GrpcService : public grpc::Service {
 public:
  template <typename Request, typename Response>
  using Stream = grpc::ServerReaderWriter<Response, Request>;

  GrpcService(Services& services, Peer peer, StallWatch& stalls)
      : services_(services), peer_(std::move(peer)), stalls_(stalls) {}

  // `path` is "/package.Service/Method", and outlives the service. `serve` may throw.
  template <typename Request, typename Response>
  void AddStreaming(const char* path,
                    std::function<void(const Rpc&, Stream<Request, Response>&)> serve) {
    const auto call = [this, serve = std::move(serve)](GrpcService*, grpc::ServerContext* context,
                                                       Stream<Request, Response>* stream) {
      return Guarded(*context, [&](const Rpc& rpc) { serve(rpc, *stream); });
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, grpc::internal::RpcMethod::BIDI_STREAMING,
        new grpc::internal::BidiStreamingHandler<GrpcService, Request, Response>(call, this)));
  }

  // On the wire a unary call is a stream of one message each way. Serving it so lets us check the
  // caller before gRPC takes in its request, and end one that stalls.
  template <typename Request, typename Response>
  void AddUnary(const char* path, Response (*serve)(const Rpc&, Request&), bool is_upload = false) {
    AddStreaming<Request, Response>(
        path, [this, serve, is_upload](const Rpc& rpc, Stream<Request, Response>& stream) {
          Request request;
          if (!(Watch(rpc, is_upload), stream.Read(&request))) throw Unread();
          const Response response = serve(rpc, request);
          // A small one leaves with the status, in one packet. A large one may wait for the caller.
          constexpr size_t kSmall = 32U << 10U;
          if (response.ByteSizeLong() < kSmall) {
            stream.Write(response, grpc::WriteOptions().set_last_message());
          } else {
            Watch(rpc, false), stream.Write(response);
          }
        });
  }

 private:
  grpc::Status Guarded(grpc::ServerContext& context, const std::function<void(const Rpc&)>& serve);
  std::shared_ptr<void> Watch(const Rpc& rpc, bool is_upload);
  Error Unread() const;

  Services& services_;
  const Peer peer_;
  StallWatch& stalls_;
};

void AddNpuMethods(GrpcService& service);
void AddInferenceMethods(GrpcService& service);
void AddHealthMethods(GrpcService& service);
void AddSessionMethod(GrpcService& service);

}  // namespace npud
