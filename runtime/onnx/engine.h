// ONNX Runtime, opened at run time.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <filesystem>

#include "proto/base/error.h"
#include "proto/tensor/tensor.h"

namespace npud::onnx {

// Opens the library, which stays for the life of the process. Later calls return the same engine.
Ort::Env& OpenEngine(const std::filesystem::path& library);

// Once it is open.
std::string_view EngineVersion();

// What every session starts from: one thread, and npud's allocator.
Ort::SessionOptions BaseOptions();

// The session's inputs or outputs, without item shapes.
std::vector<TensorInfo> DescribeInputs(const Ort::Session& session);
std::vector<TensorInfo> DescribeOutputs(const Ort::Session& session);

// Of any value; the type stays undefined if it is no tensor.
TensorInfo DescribeAny(std::string name, const Ort::TypeInfo& type);

// Has an instance keep what FallbacksOf() needs.
void RecordAssignments(Ort::SessionOptions& options);
// The types of the operators that the instance has left to the CPU.
std::vector<std::string> FallbacksOf(const Ort::Session& session);

// An Error that gives `context`, and then the operator and the cause from the engine's message.
Error EngineError(Code code, std::string_view context, const Ort::Exception& exception);

}  // namespace npud::onnx
