#include "server/http/bodies.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <simdjson.h>

#include <charconv>
#include <cmath>
#include <format>

namespace npud {
namespace {

using simdjson::dom::array;
using simdjson::dom::element;
using simdjson::dom::object;
using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;

// JSON is limited because parsing it takes up to 14 times its size in memory.
constexpr size_t kMaxJsonBytes = 32U << 20U;

// The parser must outlive the result.
object Parse(simdjson::dom::parser& parser, std::string_view json) {
  if (json.starts_with("\xef\xbb\xbf")) json.remove_prefix(3);
  object root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    throw Error(Code::kInvalidArgument, "the body is not a JSON object: {}",
                simdjson::error_message(error));
  }
  return root;
}

template <typename T>
T As(simdjson::simdjson_result<element> value, std::string_view what, std::string_view kind) {
  T result{};
  if (std::move(value).get(result))
    throw Error(Code::kInvalidArgument, "{} must be {}", what, kind);
  return result;
}

template <typename T>
T As(element value, std::string_view what, std::string_view kind) {
  return As<T>(simdjson::simdjson_result<element>(element(value)), what, kind);
}

bool Has(object parent, std::string_view key) {
  return parent[key].error() == simdjson::SUCCESS && !parent[key].is_null();
}

std::string StringAt(object parent, std::string_view key) {
  return std::string(As<std::string_view>(parent[key], std::format("\"{}\"", key), "a string"));
}

void ReadParameters(object parent, Parameters& parameters) {
  if (!Has(parent, "parameters")) return;
  for (const auto [key, value] : As<object>(parent["parameters"], "\"parameters\"", "an object")) {
    inference::InferParameter& parameter = parameters[std::string(key)];
    if (value.is_bool()) parameter.set_bool_param(bool(value));
    if (value.is_uint64()) parameter.set_uint64_param(uint64_t(value));
  }
}

// Flattens nested arrays. The parser limits their depth.
template <typename Read, typename Stored>
void ReadData(array data, google::protobuf::RepeatedField<Stored>& values, std::string_view what) {
  for (const element item : data) {
    if (item.is_array()) {
      ReadData<Read>(array(item), values, what);
      continue;
    }
    Read value{};
    const bool read = !item.get(value);
    if (!read || (std::is_integral_v<Stored> && static_cast<Stored>(value) != value)) {
      throw Error(Code::kInputMismatch, "{} holds {}, which its type cannot", what,
                  Printable(simdjson::minify(item), 40));
    }
    values.Add(static_cast<Stored>(value));
  }
}

void ReadData(array data, DataType type, inference::InferTensorContents& to,
              std::string_view what) {
  switch (type) {
      // clang-format off
    case DataType::kBool:    return ReadData<bool>(data, *to.mutable_bool_contents(), what);
    case DataType::kInt8:
    case DataType::kInt16:
    case DataType::kInt32:   return ReadData<int64_t>(data, *to.mutable_int_contents(), what);
    case DataType::kInt64:   return ReadData<int64_t>(data, *to.mutable_int64_contents(), what);
    case DataType::kUint8:
    case DataType::kUint16:
    case DataType::kUint32:  return ReadData<uint64_t>(data, *to.mutable_uint_contents(), what);
    case DataType::kUint64:  return ReadData<uint64_t>(data, *to.mutable_uint64_contents(), what);
    case DataType::kFloat32: return ReadData<double>(data, *to.mutable_fp32_contents(), what);
    case DataType::kFloat64: return ReadData<double>(data, *to.mutable_fp64_contents(), what);
    default:                 return;  // Inference refuses the other types, as it does over gRPC.
      // clang-format on
  }
}

// Adds an input to the request. If its data are binary, takes them from the front of `binary`.
void ReadInput(object json, std::string_view& binary, inference::ModelInferRequest& request) {
  auto& input = *request.add_inputs();
  input.set_name(StringAt(json, "name"));
  input.set_datatype(StringAt(json, "datatype"));
  const std::string what = std::format("input \"{}\"", Printable(input.name()));
  for (const element extent : As<array>(json["shape"], "\"shape\"", "an array")) {
    input.add_shape(As<int64_t>(extent, "a dimension", "a whole number"));
  }
  ReadParameters(json, *input.mutable_parameters());
  if (const auto found = input.parameters().find("binary_data_size");
      found != input.parameters().end()) {
    const uint64_t size = found->second.uint64_param();
    if (size > binary.size()) {
      throw Error(Code::kInputMismatch,
                  "{} has a binary_data_size of {}, but {} bytes are left in the body", what, size,
                  binary.size());
    }
    request.add_raw_input_contents(binary.data(), size);
    binary.remove_prefix(size);
  } else if (!input.parameters().contains("shared_memory_region")) {
    ReadData(As<array>(json["data"], "the \"data\" of " + what, "an array"),
             ParseDatatype(input.datatype()), *input.mutable_contents(), what);
  }
}

template <typename T, typename Shown = T>
void WriteData(const std::string& bytes, std::string& json) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value, at);
    if (at > 0) json += ',';
    if (std::isfinite(value)) {
      std::array<char, 32> text{};
      json.append(text.data(),
                  fmt::format_to(text.data(), FMT_COMPILE("{}"), static_cast<Shown>(value)));
    } else {  // These are the spellings of Python, JavaScript and Triton.
      json += std::isnan(value) ? "NaN" : &"-Infinity"[value > 0 ? 1 : 0];
    }
  }
}

void WriteData(const inference::ModelInferResponse::InferOutputTensor& output,
               const std::string& bytes, std::string& json) {
  switch (ParseDatatype(output.datatype())) {
      // clang-format off
    case DataType::kBool:    return WriteData<uint8_t, bool>(bytes, json);
    case DataType::kInt8:    return WriteData<int8_t, int>(bytes, json);
    case DataType::kInt16:   return WriteData<int16_t>(bytes, json);
    case DataType::kInt32:   return WriteData<int32_t>(bytes, json);
    case DataType::kInt64:   return WriteData<int64_t>(bytes, json);
    case DataType::kUint8:   return WriteData<uint8_t>(bytes, json);
    case DataType::kUint16:  return WriteData<uint16_t>(bytes, json);
    case DataType::kUint32:  return WriteData<uint32_t>(bytes, json);
    case DataType::kUint64:  return WriteData<uint64_t>(bytes, json);
    case DataType::kFloat32: return WriteData<float>(bytes, json);
    case DataType::kFloat64: return WriteData<double>(bytes, json);
    // clang-format on
    default:
      throw OperandUse{OperandUse::kOutput, output.name()}.Mismatch(
          "is {}, which JSON cannot hold; ask for binary_data", output.datatype());
  }
}

}  // namespace

inference::ModelInferRequest ParseInferRequest(HttpRequest& request) {
  const std::string body = std::move(request.body);
  size_t length = body.size();
  if (const std::string& text = request.json_length; !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
    if (error != std::errc() || end != text.data() + text.size() || length > body.size()) {
      throw Error(Code::kInvalidArgument,
                  "Inference-Header-Content-Length must be a number up to the body's {} bytes",
                  body.size());
    }
  }
  if (length > kMaxJsonBytes) {
    throw Error(Code::kInvalidArgument,
                "a request may have at most {} bytes of JSON; send its tensors in the binary form",
                kMaxJsonBytes);
  }
  simdjson::dom::parser parser;
  const object json = Parse(parser, std::string_view(body).substr(0, length));
  std::string_view binary = std::string_view(body).substr(length);

  inference::ModelInferRequest message;
  if (Has(json, "id")) message.set_id(StringAt(json, "id"));
  ReadParameters(json, *message.mutable_parameters());
  const auto list = [&](const char* key) {
    const auto items = As<array>(json[key], std::format("\"{}\"", key), "an array");
    if (items.size() > kMaxOperands)
      throw Error(Code::kInvalidArgument, "a request may name at most {} {}", kMaxOperands, key);
    return items;
  };
  for (const element input : list("inputs"))
    ReadInput(As<object>(input, "an input", "an object"), binary, message);
  if (!binary.empty())
    throw Error(Code::kInvalidArgument, "the body has {} bytes that belong to no input",
                binary.size());
  if (!Has(json, "outputs")) return message;
  for (const element item : list("outputs")) {
    const auto output = As<object>(item, "an output", "an object");
    message.add_outputs()->set_name(StringAt(output, "name"));
    ReadParameters(output, *message.mutable_outputs()->rbegin()->mutable_parameters());
  }
  return message;
}

inference::RepositoryModelLoadRequest ParseLoadRequest(std::string body) {
  inference::RepositoryModelLoadRequest message;
  if (body.empty()) return message;
  simdjson::dom::parser parser;
  const object json = Parse(parser, std::exchange(body, {}));
  if (!Has(json, "parameters")) return message;
  for (const auto [key, value] : As<object>(json["parameters"], "\"parameters\"", "an object")) {
    if (!key.starts_with("file:")) continue;
    const auto text = As<std::string_view>(value, "a file", "a string");
    std::string& bytes = *(*message.mutable_parameters())[std::string(key)].mutable_bytes_param();
    bytes.resize(text.size() / 4 * 3 + 3);
    const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(text.data()),
                                     static_cast<int>(text.size()));
    const size_t padding = text.size() - (text.find_last_not_of('=') + 1);
    if (size < 0 || padding > 2) throw Error(Code::kInvalidArgument, "a file must be in base64");
    bytes.resize(static_cast<size_t>(size) - padding);
  }
  return message;
}

bool AsksOnlyForReady(const std::string& body) {
  if (body.empty()) return false;
  simdjson::dom::parser parser;
  const object json = Parse(parser, std::string_view(body).substr(0, kMaxJsonBytes));
  return Has(json, "ready") && As<bool>(json["ready"], "\"ready\"", "true or false");
}

BinaryOutputs::BinaryOutputs(const inference::ModelInferRequest& request) {
  const auto flag = [](const Parameters& parameters, const char* name, bool otherwise) {
    const auto found = parameters.find(name);
    return found != parameters.end() ? found->second.bool_param() : otherwise;
  };
  by_default_ = flag(request.parameters(), "binary_data_output", false);
  for (const auto& output : request.outputs()) {
    if (flag(output.parameters(), "binary_data", by_default_) != by_default_)
      exceptions_.insert(output.name());
  }
}

HttpResponse WriteInferResponse(const inference::ModelInferResponse& response,
                                const BinaryOutputs& binary) {
  HttpResponse http;
  std::string& json = http.body;
  json = std::format(R"({{"model_name":{},"model_version":{})", Quoted(response.model_name()),
                     Quoted(response.model_version()));
  if (!response.id().empty()) json += R"(,"id":)" + Quoted(response.id());
  json += R"(,"outputs":[)";
  std::vector<const std::string*> appended;
  for (int i = 0; const auto& output : response.outputs()) {
    json += std::format(R"({}{{"name":{},"datatype":"{}","shape":[{}],)", i == 0 ? "" : ",",
                        Quoted(output.name()), output.datatype(), Join(output.shape(), ","));
    const std::string& bytes = response.raw_output_contents(i++);
    if (binary.contains(output.name())) {
      json += std::format(R"("parameters":{{"binary_data_size":{}}}}})", bytes.size());
      appended.push_back(&bytes);
    } else {
      json += R"("data":[)";
      WriteData(output, bytes, json);
      json += "]}";
    }
  }
  json += "]}";
  if (!appended.empty()) http.json_length = json.size();
  for (const std::string* bytes : appended) http.body += *bytes;
  return http;
}

}  // namespace npud
