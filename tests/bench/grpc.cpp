#include "tests/bench/grpc.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>

#include "echo.grpc.pb.h"
#include "tests/support/process.h"

namespace npud::bench {
namespace {

namespace fs = std::filesystem;

class Caller {
 public:
  Caller(const std::string& address, const fs::path& credentials) {
    const bool tls = !credentials.empty();
    if (tls) authorization_ = "Bearer " + ReadLines(credentials / "clients/bench/token").at(0);
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ =
        grpc::CreateCustomChannel(address,
                                  tls ? grpc::SslCredentials({ReadFile(credentials / "ca.pem")})
                                      : grpc::InsecureChannelCredentials(),
                                  arguments);
  }

  template <typename Response>
  Response Call(const char* method, const google::protobuf::MessageLite& request) const {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
    Response response;
    const grpc::Status status = grpc::internal::BlockingUnaryCall<google::protobuf::MessageLite,
                                                                  google::protobuf::MessageLite>(
        channel_.get(), {method, grpc::internal::RpcMethod::NORMAL_RPC}, &context, request,
        &response);
    if (!status.ok()) throw std::runtime_error(status.error_message());
    return response;
  }

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::string authorization_;
};

}  // namespace

void ServeEcho(const std::string& address, const fs::path& credentials) {
  class Service : public Echo::Service {
    grpc::Status Call(grpc::ServerContext*, const Bytes* request, Bytes* response) override {
      *response = *request;
      return grpc::Status::OK;
    }
  } service;
  grpc::SslServerCredentialsOptions tls;
  if (!credentials.empty())
    tls.pem_key_cert_pairs = {
        {ReadFile(credentials / "server.key"), ReadFile(credentials / "server.pem")}};
  grpc::ServerBuilder()
      .AddListeningPort(address, credentials.empty() ? grpc::InsecureServerCredentials()
                                                     : grpc::SslServerCredentials(tls))
      .RegisterService(&service)
      .BuildAndStart()
      ->Wait();
}

std::function<void()> EchoCall(const std::string& address, size_t bytes,
                               const fs::path& credentials) {
  Bytes request;
  request.set_data(std::string(bytes, 'x'));
  return [caller = Caller(address, credentials), request] {
    caller.Call<Bytes>("/npud.bench.Echo/Call", request);
  };
}

std::function<void()> ForwardCall(const std::string& address, const std::string& model,
                                  size_t bytes, const fs::path& credentials) {
  const Caller caller(address, credentials);
  v1::LoadModelRequest load;
  load.set_model(testing::ModelBytes(model));
  v1::CreateTaskRequest create;
  create.set_model(caller.Call<v1::LoadModelResponse>("/npud.v1.Npu/LoadModel", load).model());
  v1::ForwardRequest forward;
  forward.set_task(caller.Call<v1::CreateTaskResponse>("/npud.v1.Npu/CreateTask", create).task());
  forward.add_inputs()->set_data(std::string(bytes, 'x'));
  return [caller, forward] { caller.Call<v1::ForwardResponse>("/npud.v1.Npu/Forward", forward); };
}

}  // namespace npud::bench
