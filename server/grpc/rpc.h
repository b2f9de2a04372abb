// Holds what all gRPC methods share: authentication, error statuses, and the limits on a call.
//
// The methods use gRPC's synchronous API, with a thread for each call. In gRPC 1.51 the callback
// API's threads sleep for 100 ms after each idle second, which would delay one in ten occasional
// calls.
#pragma once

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

  // Cancels the call if the result is still alive after `limit`. Any thread may call this.
  using Watching = Cleanup;
  Watching Watch(grpc::ServerContext& context, std::chrono::seconds limit);

 private:
  struct Watched {
    grpc::ServerContext* context;
    std::chrono::seconds limit;
    Time end;
  };

  Mutex mutex_;
  std::list<Watched> watched_ NPUD_GUARDED_BY(mutex_);
  std::condition_variable_any sleep_;
  std::jthread thread_;
};

// Returns the name that a network caller has proved, or throws as Credentials::Authenticate() does.
std::string Authenticate(Credentials& credentials,
                         const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                         const grpc::AuthContext* context);
grpc::Status ToStatus(const std::exception& exception);

// Describes one gRPC call whose caller has been identified.
struct Rpc {
  Services& services;
  CallerState& caller;
  grpc::ServerContext& context;

  // Returns the client that the call's npud-token names, or else the identity's shared client.
  std::shared_ptr<Client> client() const;
  // Blocks until the job finishes or the caller leaves, and returns whether the job finished.
  bool Await(const JobFuture& future) const;
  // Runs a job within the call's deadline and returns its results, or throws the job's error.
  std::vector<Tensor> Run(const std::shared_ptr<Job>& job) const;
};

// Serves the calls of one local peer, or of all callers of one network listener. It identifies each
// caller, and turns an exception into the call's status.
class RpcHandler {
 public:
  RpcHandler(Services& services, Peer peer, StallWatch& stalls)
      : services_(services), peer_(std::move(peer)), stalls_(stalls) {}

  grpc::Status Serve(grpc::ServerContext& context, const std::function<void(const Rpc&)>& serve);

  // Unary calls are served as streams of one message each way, which is what they are on the wire.
  // That lets us check the caller before gRPC takes in its request, and end a call that stalls.
  template <typename Request, typename Response>
  grpc::Status ServeUnary(grpc::ServerContext& context,
                          grpc::ServerUnaryStreamer<Request, Response>& stream,
                          Response (*serve)(const Rpc&, Request&), bool is_upload = false) {
    return Serve(context, [&](const Rpc& rpc) {
      Request request;
      if (const auto watching = Watch(rpc, is_upload); !stream.Read(&request))
        throw UnreadableRequest();
      const Response response = serve(rpc, request);
      // A small response leaves in one packet with the status. A large one can stall on the caller.
      constexpr size_t kSmall = 32U << 10U;
      if (response.ByteSizeLong() < kSmall) {
        stream.Write(response, grpc::WriteOptions().set_last_message());
      } else {
        const auto watching = Watch(rpc, /*is_upload=*/false);
        stream.Write(response);
      }
    });
  }

 private:
  StallWatch::Watching Watch(const Rpc& rpc, bool is_upload);
  Error UnreadableRequest() const;

  Services& services_;
  const Peer peer_;
  StallWatch& stalls_;
};

// This is the base of our services. `Generated` is the class that protoc has made for one.
template <typename Generated>
class RpcService : public Generated {
 public:
  explicit RpcService(RpcHandler& handler) : handler_(handler) {}

 protected:
  RpcHandler& handler_;
};

// These macros override one method of an RpcService, and are followed by its body, which may throw.
// NOLINTBEGIN(bugprone-macro-parentheses): The arguments are types.
#define NPUD_UNARY_RPC(Name, Request, Response, ...)                                           \
  grpc::Status Streamed##Name(grpc::ServerContext* context,                                    \
                              grpc::ServerUnaryStreamer<Request, Response>* stream) override { \
    return handler_.ServeUnary(*context, *stream, Serve##Name __VA_OPT__(, ) __VA_ARGS__);     \
  }                                                                                            \
  static Response Serve##Name([[maybe_unused]] const Rpc& rpc, [[maybe_unused]] Request& request)
#define NPUD_STREAMING_RPC(Name, ...)                                                    \
  grpc::Status Name(grpc::ServerContext* context, __VA_ARGS__* stream) override {        \
    return handler_.Serve(*context, [&](const Rpc& rpc) { Serve##Name(rpc, *stream); }); \
  }                                                                                      \
  static void Serve##Name(const Rpc& rpc, __VA_ARGS__& stream)
// NOLINTEND(bugprone-macro-parentheses)

// The handler must outlive these services.
std::unique_ptr<grpc::Service> NewNpuService(RpcHandler& handler);
std::unique_ptr<grpc::Service> NewInferenceService(RpcHandler& handler);
std::unique_ptr<grpc::Service> NewHealthService(RpcHandler& handler);
std::unique_ptr<grpc::Service> NewSessionService(RpcHandler& handler);

}  // namespace npud
