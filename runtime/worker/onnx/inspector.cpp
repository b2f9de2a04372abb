#include "runtime/worker/onnx/inspector.h"

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "proto/base/files.h"
#include "runtime/worker/onnx/graph.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

// The engine's convolutions keep channels in blocks, under this domain.
constexpr std::string_view kBlockedDomain = "com.microsoft.nchwc";

// Returns which of an operator's inputs are scales and zero points, as one bit for each position.
uint32_t QuantisationInputs(const std::string& type) {
  static const std::map<std::string, uint32_t> kInputs = {
      {"QuantizeLinear", 0b110},          {"DequantizeLinear", 0b110},
      {"MatMulInteger", 0b1100},          {"ConvInteger", 0b1100},
      {"DynamicQuantizeMatMul", 0b1100},  {"MatMulNBits", 0b1100},
      {"MatMulIntegerToFloat", 0b111100}, {"QGemm", 0b110110110},
      {"QLinearConv", 0b11110110},        {"QLinearMatMul", 0b11110110},
      {"QLinearAdd", 0b11110110},         {"QLinearMul", 0b11110110},
      {"QLinearConcat", 0xdb6db6db},      {"QAttention", 0b11011000},
  };
  if (const auto found = kInputs.find(type); found != kInputs.end()) return found->second;
  return type.starts_with("QLinear") ? 0b11110 : 0;  // The other QLinear operators have one input.
}

Ort::Session Open(const Ort::Env& engine, const Model& model, const fs::path& graph,
                  GraphOptimizationLevel level) {
  Ort::SessionOptions options = BaseOptions();
  options.SetGraphOptimizationLevel(level);
  return OpenEdited(engine, model, graph, options);
}

// Returns what the engine can infer about every computed tensor, for a batch of one.
std::map<std::string, TensorInfo> InferShapes(const Ort::Env& engine, Model model,
                                              const fs::path& graph) {
  FixBatchToOne(model);
  std::map<std::string, TensorInfo> infos;
  for (const Value& input : model.graph().input()) infos[input.name()] = Declared(input);
  model.mutable_graph()->clear_output();
  for (const Node& node : model.graph().node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) model.mutable_graph()->add_output()->set_name(name);
    }
  }
  if (model.graph().output().empty()) return infos;
  const Ort::Session session = Open(engine, model, graph, ORT_ENABLE_BASIC);
  for (size_t i = 0; const std::string& name : session.GetOutputNames()) {
    infos[name] = DescribeAny(name, session.GetOutputTypeInfo(i++));
  }
  return infos;
}

std::set<std::string> BlockedTensors(const Graph& graph) {
  std::set<std::string> blocked;
  for (const Node& node : graph.node()) {
    const bool fed =
        std::ranges::any_of(node.input(), [&](auto& name) { return blocked.contains(name); });
    if (node.domain() == kBlockedDomain ? node.op_type() != "ReorderOutput" : fed) {
      blocked.insert(node.output().begin(), node.output().end());
    }
  }
  return blocked;
}

void AddUnblocking(Graph& graph, const TensorInfo& tensor, const std::string& output) {
  Node& node = *graph.add_node();
  node.set_domain(std::string(kBlockedDomain));
  node.set_op_type("ReorderOutput");
  node.add_input(tensor.name);
  node.add_output(output);
  AddAttribute(node, "channels", tensor.shape->at(1));
}

}  // namespace

std::vector<OperatorInfo> ListOperators(const Ort::Env& engine, const fs::path& graph) {
  const Model model = ParseModel(MapFile(graph).bytes());
  std::map<std::string, TensorInfo> computed = InferShapes(engine, model, graph);
  std::map<std::string, TensorInfo> constants;
  for (const Tensor& tensor : model.graph().initializer()) {
    constants[tensor.name()] = {tensor.name(), DataType{tensor.data_type()},
                                Shape(tensor.dims().begin(), tensor.dims().end())};
  }

  std::vector<OperatorInfo> operators;
  for (const Node& node : model.graph().node()) {
    OperatorInfo& info =
        operators.emplace_back(OperatorInfo{node.name(), Printable(node.op_type())});
    const auto add = [&](OperatorInfo::Part part, const std::string& name, TensorInfo tensor) {
      tensor.name = name;
      if (!name.empty()) info.parts.at(part).push_back(std::move(tensor));
    };
    for (uint32_t bits = QuantisationInputs(node.op_type());
         const std::string& name : node.input()) {
      if (const auto constant = constants.find(name); constant != constants.end()) {
        add((bits & 1U) != 0 ? OperatorInfo::kQuantisation : OperatorInfo::kWeights, name,
            constant->second);
      } else {
        add(OperatorInfo::kInputs, name, computed[name]);
      }
      bits >>= 1U;
    }
    for (const std::string& name : node.output()) add(OperatorInfo::kOutputs, name, computed[name]);
  }
  return operators;
}

Ort::Session OpenEdited(const Ort::Env& engine, const Model& model, const fs::path& graph,
                        Ort::SessionOptions& options) {
  options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                         graph.parent_path().c_str());
  const std::string bytes = model.SerializeAsString();
  return {engine, bytes.data(), bytes.size(), options};
}

Ort::Session OpenWithOutputs(const Ort::Env& engine, const fs::path& graph,
                             const std::vector<OperatorInfo>& operators,
                             const std::vector<std::string>& tensors) {
  Model model = ParseModel(MapFile(graph).bytes());
  Graph& main = *model.mutable_graph();
  const std::set<std::string> blocked = BlockedTensors(main);
  std::map<std::string, const TensorInfo*> infos;
  for (const OperatorInfo& each : operators) {
    for (const TensorInfo& output : each.parts[OperatorInfo::kOutputs])
      infos[output.name] = &output;
  }
  main.clear_output();
  for (const std::string& name : tensors) {
    const TensorInfo* info = blocked.contains(name) ? infos.at(name) : nullptr;
    const bool unblock = info != nullptr && info->shape && info->shape->size() == 4;
    main.add_output()->set_name(unblock ? name + " unblocked" : name);
    if (unblock) AddUnblocking(main, *info, main.output().rbegin()->name());
  }
  return Open(engine, model, graph, ORT_DISABLE_ALL);
}

std::vector<OperatorTime> ReadProfile(const fs::path& file,
                                      const std::vector<OperatorInfo>& operators) {
  using std::chrono::microseconds;
  // Older engines do not escape the names that they write, so only each event's start is parsed.
  std::map<std::string, std::pair<int64_t, int64_t>, std::less<>> latest;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t name_at = line.find(R"(,"name" :")");
    const size_t name_end = line.rfind(R"(_kernel_time","args")");
    if (name_at == std::string::npos || name_end == std::string::npos) continue;
    const auto event = nlohmann::json::parse(line.substr(0, name_at) + "}");
    const size_t start = name_at + std::string_view(R"(,"name" :")").size();
    latest[line.substr(start, name_end - start)] = {event.at("ts"), event.at("dur")};
  }

  std::vector<OperatorTime> times;
  int64_t first = INT64_MAX;
  for (const OperatorInfo& each : operators) {
    const std::string quoted = nlohmann::json(each.name).dump();
    auto found = latest.find(quoted.substr(1, quoted.size() - 2));
    if (found == latest.end()) found = latest.find(each.name);
    if (found == latest.end()) continue;
    first = std::min(first, found->second.first);
    times.push_back({each.name, each.type, microseconds(found->second.first),
                     microseconds(found->second.second)});
  }
  for (OperatorTime& time : times) time.start -= microseconds(first);
  return times;
}

}  // namespace npud::onnx
