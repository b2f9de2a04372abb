// Opens ONNX Runtime, "the engine", at run time, and provides helpers for its API.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <filesystem>

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"

namespace npud::onnx {

// Opens the library, which stays for the life of the process. Later calls return the same engine.
Ort::Env& OpenEngine(const std::filesystem::path& library);

// OpenEngine() must have been called first.
std::string_view EngineVersion();

// Returns the options that every instance starts from: one thread, and npud's allocator.
Ort::SessionOptions BaseOptions();

// These describe the instance's inputs or outputs, without item shapes.
std::vector<TensorInfo> DescribeInputs(const Ort::Session& session);
std::vector<TensorInfo> DescribeOutputs(const Ort::Session& session);

// Describes any value. The type stays undefined if the value is not a tensor.
TensorInfo DescribeAny(std::string name, const Ort::TypeInfo& type);

// Makes an instance record what FallbacksOf() needs.
void RecordAssignments(Ort::SessionOptions& options);
// Returns the types of the operators that the instance has left to the CPU.
std::vector<std::string> FallbacksOf(const Ort::Session& session);

// Returns an Error that gives `context`, then the operator and the cause from the engine's message.
Error EngineError(Code code, std::string_view context, const Ort::Exception& exception);

}  // namespace npud::onnx
