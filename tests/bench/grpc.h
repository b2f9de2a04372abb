// Unary gRPC calls, for the benchmarks to time. Where `credentials` is not empty it is a folder
// that `npuctl credentials` has made for the client "bench", and the calls use TLS.
#pragma once

#include <filesystem>
#include <functional>

namespace npud::bench {

// Never returns.
void ServeEcho(const std::string& address, const std::filesystem::path& credentials = {});

std::function<void()> EchoCall(const std::string& address, size_t bytes,
                               const std::filesystem::path& credentials = {});
// npu.proto's Forward, on a model with one input of this size.
std::function<void()> ForwardCall(const std::string& address, const std::string& model,
                                  size_t bytes, const std::filesystem::path& credentials = {});

}  // namespace npud::bench
