#include "server/api/inference.h"

#include <format>
#include <numeric>
#include <ranges>
#include <utility>

#include "server/api/handlers.h"

namespace npud {
namespace {

using Triton = inference::ModelConfig;
using Input = inference::ModelInferRequest::InferInputTensor;
using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;

struct Datatype {
  std::string_view name;
  DataType type;
  Triton::DataType in_config;
};

// clang-format off
constexpr std::array<Datatype, 13> kDatatypes = {{
    {"BOOL",   DataType::kBool,     Triton::TYPE_BOOL},
    {"UINT8",  DataType::kUint8,    Triton::TYPE_UINT8},
    {"UINT16", DataType::kUint16,   Triton::TYPE_UINT16},
    {"UINT32", DataType::kUint32,   Triton::TYPE_UINT32},
    {"UINT64", DataType::kUint64,   Triton::TYPE_UINT64},
    {"INT8",   DataType::kInt8,     Triton::TYPE_INT8},
    {"INT16",  DataType::kInt16,    Triton::TYPE_INT16},
    {"INT32",  DataType::kInt32,    Triton::TYPE_INT32},
    {"INT64",  DataType::kInt64,    Triton::TYPE_INT64},
    {"FP16",   DataType::kFloat16,  Triton::TYPE_FP16},
    {"BF16",   DataType::kBfloat16, Triton::TYPE_BF16},
    {"FP32",   DataType::kFloat32,  Triton::TYPE_FP32},
    {"FP64",   DataType::kFloat64,  Triton::TYPE_FP64},
}};
// clang-format on

const Datatype& DatatypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kDatatypes, name, &Datatype::name);
  if (found != kDatatypes.end()) return *found;
  throw Error(Code::kInvalidArgument, R"(the datatype "{}" is not one of {})", Printable(name),
              Join(kDatatypes | std::views::transform(&Datatype::name), ", "));
}

std::string NameOf(DataType type) {
  for (const Datatype& each : kDatatypes) {
    if (each.type == type) return std::string(each.name);
  }
  throw Error(Code::kUnsupportedType,
              "the model has a tensor of {}, which this protocol cannot carry",
              TraitsOf(type).name);
}

void Describe(const std::vector<TensorInfo>& infos,
              Repeated<inference::ModelMetadataResponse::TensorMetadata>& to) {
  for (const TensorInfo& info : infos) {
    auto& tensor = *to.Add();
    const Shape shape = info.shape.value_or(Shape{kFreeDimension});
    tensor.set_name(info.name);
    tensor.set_datatype(NameOf(info.type));
    tensor.mutable_shape()->Add(shape.begin(), shape.end());
  }
}

size_t IndexOf(const std::vector<TensorInfo>& infos, const std::string& name,
               std::string_view kind) {
  const auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found != infos.end()) return static_cast<size_t>(found - infos.begin());
  const std::string known = Join(infos | std::views::transform(&TensorInfo::name), R"(", ")");
  throw Error(Code::kInvalidArgument, R"(the model has no {} "{}"; it has {})", kind,
              Printable(name), infos.empty() ? "none" : '"' + known + '"');
}

// Returns a parameter that must be a whole number, or zero if it is absent.
uint64_t Number(const Parameters& parameters, const char* name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return 0;
  const inference::InferParameter& value = found->second;
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0)
    return static_cast<uint64_t>(value.int64_param());
  throw Error(Code::kInvalidArgument,
              "the parameter \"{}\" must be a whole number, and not negative", name);
}

// Refuses the unsupported parameters that would change the answer if they were ignored.
void RefuseExtensions(const Parameters& parameters) {
  for (const char* name : {"shared_memory_region", "classification"}) {
    if (!parameters.empty() && parameters.contains(name))
      throw Error(Code::kUnsupported, "the parameter \"{}\" is not supported", name);
  }
}

template <typename Element, typename Given>
std::string Packed(const google::protobuf::RepeatedField<Given>& values, const OperandUse& use) {
  std::string bytes(values.size() * sizeof(Element), '\0');
  for (char* next = bytes.data(); const Given value : values) {
    const auto element = static_cast<Element>(value);
    if (sizeof(Element) < sizeof(Given) && element != value)
      throw use.Mismatch("holds {}, which its type cannot", value);
    next = std::copy_n(reinterpret_cast<const char*>(&element), sizeof element, next);
  }
  return bytes;
}

std::string Packed(const inference::InferTensorContents& contents, DataType type,
                   const OperandUse& use) {
  switch (type) {
      // clang-format off
    case DataType::kBool:    return Packed<bool>(contents.bool_contents(), use);
    case DataType::kInt8:    return Packed<int8_t>(contents.int_contents(), use);
    case DataType::kInt16:   return Packed<int16_t>(contents.int_contents(), use);
    case DataType::kInt32:   return Packed<int32_t>(contents.int_contents(), use);
    case DataType::kInt64:   return Packed<int64_t>(contents.int64_contents(), use);
    case DataType::kUint8:   return Packed<uint8_t>(contents.uint_contents(), use);
    case DataType::kUint16:  return Packed<uint16_t>(contents.uint_contents(), use);
    case DataType::kUint32:  return Packed<uint32_t>(contents.uint_contents(), use);
    case DataType::kUint64:  return Packed<uint64_t>(contents.uint64_contents(), use);
    case DataType::kFloat32: return Packed<float>(contents.fp32_contents(), use);
    case DataType::kFloat64: return Packed<double>(contents.fp64_contents(), use);
    default:                 throw use.Mismatch("is {}, which travels only as raw bytes", NameOf(type));
      // clang-format on
  }
}

// Returns the inputs in the model's order. An input without contents takes the next raw contents.
std::vector<Operand> TakeInputs(inference::ModelInferRequest& request, const ModelInfo& model,
                                Client& client) {
  std::vector<Operand> operands(model.inputs.size());
  auto raw = request.mutable_raw_input_contents()->begin();
  const auto raw_end = request.mutable_raw_input_contents()->end();
  for (const Input& input : request.inputs()) {
    const size_t index = IndexOf(model.inputs, input.name(), "input");
    const OperandUse use{OperandUse::kInput, input.name()};
    Operand& operand = operands[index];
    if (operand.block) throw use.Mismatch("is given twice");
    RefuseExtensions(input.parameters());
    operand.type = ParseDatatype(input.datatype());
    operand.shape = {input.shape().data(), static_cast<size_t>(input.shape_size())};
    if (const auto& declared = model.inputs[index].shape;
        operand.shape.empty() && declared && !declared->empty()) {
      throw use.Mismatch("has shape {}, but none is given", ShapeText(*declared));
    }
    std::string bytes = input.has_contents() || raw == raw_end
                            ? Packed(input.contents(), operand.type, use)
                            : std::move(*raw++);
    operand.size = bytes.size();
    operand.block = client.runtime().pool().Adopt(std::move(bytes), client.identity());
  }
  if (raw != raw_end)
    throw Error(Code::kInvalidArgument,
                "the request has more raw contents than inputs that need them");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].block)
      throw OperandUse{OperandUse::kInput, model.inputs[i].name}.Mismatch("is missing");
  }
  return operands;
}

}  // namespace

inference::ServerMetadataResponse ServerMetadata() {
  inference::ServerMetadataResponse response;
  response.set_name("npud");
  response.set_version(NPUD_VERSION);
  for (const char* name :
       {"binary_tensor_data", "model_configuration", "model_repository", "schedule_policy"})
    response.add_extensions(name);
  return response;
}

bool ModelReady(Services& services, const CallerState& caller, const std::string& name,
                const std::string& version) {
  return services.repository.Find(*caller.identity(), name, version) && services.ready;
}

inference::ModelMetadataResponse ModelMetadata(Services& services, const CallerState& caller,
                                               const std::string& name,
                                               const std::string& version) {
  const auto model =
      ValueOrThrow(services.repository.Find(*caller.identity(), name, version)).model;
  inference::ModelMetadataResponse response;
  response.set_name(name);
  ModelRepository::Listing listing = services.repository.List(*caller.identity());
  for (const auto& [number, served] : listing[name]) {
    if (served.model) response.add_versions(std::to_string(number));
  }
  response.set_platform("onnxruntime_onnx");
  Describe(model->info().inputs, *response.mutable_inputs());
  Describe(model->info().outputs, *response.mutable_outputs());
  return response;
}

inference::ModelConfig ConfigOf(const inference::ModelMetadataResponse& metadata) {
  inference::ModelConfig config;
  config.set_name(metadata.name());
  config.set_platform(metadata.platform());
  const auto copy = [](const auto& tensors, auto& ports) {
    for (const auto& tensor : tensors) {
      auto& port = *ports.Add();
      port.set_name(tensor.name());
      port.set_data_type(DatatypeNamed(tensor.datatype()).in_config);
      *port.mutable_dims() = tensor.shape();
    }
  };
  copy(metadata.inputs(), *config.mutable_input());
  copy(metadata.outputs(), *config.mutable_output());
  return config;
}

inference::RepositoryIndexResponse RepositoryIndex(Services& services, const CallerState& caller,
                                                   bool only_ready) {
  inference::RepositoryIndexResponse response;
  const v1::session::ModelList list = ListModels(services.repository, *caller.identity());
  for (const auto& entry : list.entries()) {
    if (only_ready && !entry.ready()) continue;
    auto& model = *response.add_models();
    model.set_name(entry.name());
    model.set_version(entry.version());
    model.set_state(entry.ready() ? "READY" : "UNAVAILABLE");
    model.set_reason(entry.problem());
  }
  return response;
}

void RepositoryModelLoad(Services& services, CallerState& caller,
                         const inference::RepositoryModelLoadRequest& request) {
  const std::shared_ptr<Client> client = caller.SharedClient();
  const std::string& name = request.model_name();
  const std::string* file = nullptr;
  for (const auto& [key, value] : request.parameters()) {
    if (!key.starts_with("file:")) continue;
    if (file != nullptr || name.empty() || value.bytes_param().empty()) {
      throw Error(
          Code::kInvalidArgument,
          "an upload is a name and one ONNX file; `npuctl pack` puts a model's weights inside it");
    }
    file = &value.bytes_param();
  }
  if (file != nullptr) {
    services.repository.Load(*client, {std::as_bytes(std::span(*file)), "", name});
    return;
  }
  ReloadModels(services.repository, *client);
  const std::string problem =
      ValueOrThrow(services.repository.Find(*caller.identity(), name, "")).problem;
  if (!problem.empty())
    throw Error(Code::kModelUnusable, "model \"{}\" stays as it was: {}", name, problem);
}

DataType ParseDatatype(std::string_view name) { return DatatypeNamed(name).type; }

Inference::Inference(Services& services, CallerState& caller, inference::ModelInferRequest& request)
    : counted_(caller.CountInference()), client_(caller.SharedClient()) {
  const ModelRepository::Served served = ValueOrThrow(
      services.repository.Find(*caller.identity(), request.model_name(), request.model_version()));
  const ModelInfo& model = served.model->info();
  for (const auto& output : request.outputs()) {
    RefuseExtensions(output.parameters());
    const size_t index = IndexOf(model.outputs, output.name(), "output");
    if (!std::ranges::contains(wanted_, index)) wanted_.push_back(index);
  }
  if (wanted_.empty()) {
    wanted_.resize(model.outputs.size());
    std::ranges::iota(wanted_, 0);
  }
  response_.set_model_name(request.model_name());
  response_.set_model_version(std::to_string(served.version));
  response_.set_id(request.id());

  const Parameters& parameters = request.parameters();
  const JobOptions options{
      .priority = Number(parameters, "priority") == 1 ? Priority::kHigh : Priority::kNormal,
      .device = std::min<uint64_t>(Number(parameters, "device"), kMaxDevices),
      .deadline = DeadlineAfter(Number(parameters, "timeout"))};
  std::vector<Operand> inputs = TakeInputs(request, model, *client_);
  JobArguments arguments{inputs};
  job_ = client_->MakeJob(*served.task, arguments, options);
}

inference::ModelInferResponse Inference::Respond(std::vector<Tensor> results) {
  for (const size_t index : wanted_) {
    Tensor& result = results.at(index);
    auto& output = *response_.add_outputs();
    output.set_name(std::move(result.name));
    output.set_datatype(NameOf(result.type));
    output.mutable_shape()->Add(result.shape.begin(), result.shape.end());
    response_.add_raw_output_contents(std::move(result.bytes));
  }
  return std::move(response_);
}

}  // namespace npud
