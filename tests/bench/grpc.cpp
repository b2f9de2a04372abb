#include "tests/bench/grpc.h"

#include <grpcpp/grpcpp.h>

#include <format>

#include "echo.grpc.pb.h"
#include "inference/inference.grpc.pb.h"
#include "npud/v1/npu.grpc.pb.h"
#include "proto/base/error.h"
#include "proto/messages.h"
#include "tests/support/process.h"
#include "tests/support/relay.h"

namespace npud::bench {
namespace {

namespace fs = std::filesystem;
using NpuStub = v1::Npu::Stub;
using InferenceStub = inference::GRPCInferenceService::Stub;

class Caller {
 public:
  Caller(const std::string& address, const fs::path& credentials) {
    const bool tls = !credentials.empty();
    if (tls) authorization_ = "Bearer " + ReadLines(credentials / "clients/bench/token").at(0);
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    const auto channel =
        grpc::CreateCustomChannel(address,
                                  tls ? grpc::SslCredentials({ReadFile(credentials / "ca.pem")})
                                      : grpc::InsecureChannelCredentials(),
                                  arguments);
    stubs_ = {Echo::NewStub(channel), v1::Npu::NewStub(channel),
              inference::GRPCInferenceService::NewStub(channel)};
  }

  template <typename Stub, typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) const {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
    Response response;
    Stub& stub = *std::get<std::shared_ptr<Stub>>(stubs_);
    const grpc::Status status = (stub.*method)(&context, request, &response);
    if (!status.ok()) throw std::runtime_error(status.error_message());
    return response;
  }

 private:
  std::tuple<std::shared_ptr<Echo::Stub>, std::shared_ptr<NpuStub>, std::shared_ptr<InferenceStub>>
      stubs_;
  std::string authorization_;
};

std::string ZerosFor(const TensorInfo& input) {
  std::string zeros(ByteSize(input.type, input.item_shape.value()).value(), '\0');
  return zeros;
}

inference::ModelInferRequest InferRequest(const Caller& caller, const std::string& model) {
  v1::LoadModelRequest load;
  load.set_name(fs::path(model).filename());
  inference::ModelMetadataRequest question;
  question.set_name(load.name());
  const auto metadata = caller.Call(&InferenceStub::ModelMetadata, question);
  inference::ModelInferRequest request;
  request.set_model_name(load.name());
  for (const TensorInfo& input :
       FromMessage(caller.Call(&NpuStub::LoadModel, load).info().inputs())) {
    auto& tensor = *request.add_inputs();
    tensor.set_name(input.name);
    tensor.set_datatype(metadata.inputs(request.inputs_size() - 1).datatype());
    tensor.mutable_shape()->Add(input.item_shape->begin(), input.item_shape->end());
    request.add_raw_input_contents(ZerosFor(input));
  }
  return request;
}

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
  return
      [caller = Caller(address, credentials), request] { caller.Call(&Echo::Stub::Call, request); };
}

std::function<void()> ForwardCall(const std::string& address, const std::string& model,
                                  const fs::path& credentials) {
  const Caller caller(address, credentials);
  v1::LoadModelRequest load;
  load.set_model(testing::ModelBytes(model));
  load.set_name(fs::path(model).filename());
  const auto loaded = caller.Call(&NpuStub::LoadModel, load);
  v1::CreateTaskRequest create;
  create.set_model(loaded.model());
  v1::ForwardRequest forward;
  forward.set_task(caller.Call(&NpuStub::CreateTask, create).task());
  for (const TensorInfo& input : FromMessage(loaded.info().inputs()))
    forward.add_inputs()->set_data(ZerosFor(input));
  return [caller, forward] { caller.Call(&NpuStub::Forward, forward); };
}

std::function<void()> InferCall(const std::string& address, const std::string& model) {
  const Caller caller(address, {});
  return [caller, request = InferRequest(caller, model)] {
    caller.Call(&InferenceStub::ModelInfer, request);
  };
}

std::function<void()> HttpInferCall(const std::string& address, const std::string& http_address,
                                    const std::string& model) {
  const inference::ModelInferRequest request = InferRequest(Caller(address, {}), model);
  std::string body = R"({"parameters":{"binary_data_output":true},"inputs":[)";
  for (int i = 0; const auto& input : request.inputs()) {
    body += std::format(
        R"({{"name":"{}","datatype":"{}","shape":[{}],"parameters":{{"binary_data_size":{}}}}},)",
        input.name(), input.datatype(), Join(input.shape(), ","),
        request.raw_input_contents(i++).size());
  }
  body.back() = ']';
  const size_t json_length = (body += '}').size();
  for (const std::string& contents : request.raw_input_contents()) body += contents;
  const std::string message = std::format(
      "POST /v2/models/{}/infer HTTP/1.1\r\nInference-Header-Content-Length: {}\r\nContent-Length: "
      "{}\r\n\r\n{}",
      request.model_name(), json_length, body.size(), body);
  return [socket = std::make_shared<Descriptor>(testing::ConnectOnLoopback(http_address)), message,
          buffer = std::string(size_t{1} << 20U, '\0')]() mutable {
    WriteAll(socket->get(), std::as_bytes(std::span(message)), "send a request");
    // The daemon sends a header in one piece.
    ssize_t got = read(socket->get(), buffer.data(), buffer.size());
    if (got <= 0 || !buffer.starts_with("HTTP/1.1 200"))
      throw std::runtime_error(buffer.substr(0, 500));
    constexpr std::string_view kLength = "Content-Length: ";
    const auto all =
        static_cast<ssize_t>(buffer.find("\r\n\r\n") + 4 +
                             std::stoul(buffer.substr(buffer.find(kLength) + kLength.size(), 20)));
    for (ssize_t left = all - got; left > 0; left -= got) {
      got = read(socket->get(), buffer.data(), buffer.size());
      if (got <= 0) throw SystemError("read a response");
    }
  };
}

}  // namespace npud::bench
