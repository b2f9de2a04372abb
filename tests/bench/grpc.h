// Makes network calls for the benchmarks to time. If `credentials` is not empty, it is a folder
// that `npuctl credentials` has made for the client "bench", and the calls use TLS.
#pragma once

#include <filesystem>
#include <functional>

namespace npud::bench {

// Runs a gRPC echo server, and never returns.
void ServeEcho(const std::string& address, const std::filesystem::path& credentials = {});

std::function<void()> EchoCall(const std::string& address, size_t bytes,
                               const std::filesystem::path& credentials = {});
// Returns a call of npu.proto's Forward on zeros. It also serves the model under its name, which
// InferCall() and HttpInferCall() need.
std::function<void()> ForwardCall(const std::string& address, const std::string& model,
                                  const std::filesystem::path& credentials = {});
// These return calls of the Open Inference Protocol, over gRPC and with binary tensors over HTTP.
std::function<void()> InferCall(const std::string& address, const std::string& model);
std::function<void()> HttpInferCall(const std::string& address, const std::string& http_address,
                                    const std::string& model);

}  // namespace npud::bench
