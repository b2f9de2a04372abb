
#include <format>
#include <set>

#include "client/ascendcl/describe.h"
#include "client/npuctl/commands.h"
#include "client/npuctl/edit.h"
#include "client/xmedia/describe.h"
#include "proto/base/files.h"
#include "proto/model_format/onnx_versions.h"
#include "proto/model_format/packed_file.h"
#include "proto/tensor/model_checks.h"
#include "proto/tynpu/describe.h"

namespace npud::npuctl {
namespace {

std::string Row(std::string_view kind, const TensorInfo& info) {
  std::string text = std::format("{:<7} {}: {} {}", kind, info.name, TraitsOf(info.type).name,
                                 info.shape ? ShapeText(*info.shape) : "of any rank");
  if (info.bounded) text += ", at most " + ShapeText(*info.item_shape);
  if (const auto& image = info.image) {
    const auto values = [&](const auto& all) {
      return Join(std::span(all).first(image->channels()), ",");
    };
    text +=
        std::format("\n        takes frames: {}, {}, mean {}, std {}, yuv {}",
                    kOrderNames.at(static_cast<size_t>(image->order)),
                    kFitNames.at(static_cast<size_t>(image->fit)), values(image->mean),
                    values(image->deviation), kMatrixNames.at(static_cast<size_t>(image->matrix)));
    if (image->fit != Fit::kStretch) text += std::format(", pad {}", image->pad);
  }
  return text + "\n";
}

// Returns the tensors downstream of an operator whose result's size depends on the data.
std::set<std::string> SizedByData(const onnx::Graph& graph) {
  const std::set<std::string> kTypes = {"Compress", "NonMaxSuppression", "NonZero", "Unique"};
  std::set<std::string> names;
  for (const onnx::Node& node : graph.node()) {
    const bool fed =
        std::ranges::any_of(node.input(), [&](auto& name) { return names.contains(name); });
    if (fed || kTypes.contains(node.op_type()))
      names.insert(node.output().begin(), node.output().end());
    names.erase("");
  }
  return names;
}

struct Api {
  std::string_view name;
  // This throws if the API cannot carry the model. It is null if the API carries any model.
  void (*check)(const ModelInfo&);
};

constexpr std::array<Api, 4> kApis = {{
    {"TY_NPU",
     [](const ModelInfo& info) { tynpu::Describe(info, *std::make_unique<T_TY_ModelDesc>()); }},
    {"xmedia_cl", xmedia::CheckModel},
    {"AscendCL", ascendcl::CheckModel},
    {"gRPC", nullptr},
}};

std::string Verdict(const Api& api, const onnx::Model& model, ModelInfo info) {
  if (api.check == nullptr) return "yes";
  // The daemon's engine can work out more shapes than the file declares.
  const std::set<std::string> sized_by_data = SizedByData(model.graph());
  std::string unsure;
  for (TensorInfo& output : info.outputs) {
    if (output.item_shape || sized_by_data.contains(output.name)) continue;
    unsure = output.name;
    output.item_shape = Shape(output.shape.value_or(Shape{}).size(), 1);
  }
  try {
    api.check(info);
  } catch (const Error& error) {
    return std::format("no: {}", error.what());
  }
  return unsure.empty()
             ? "yes"
             : std::format(
                   "yes, if the inputs' shapes settle that of \"{}\"; if not, give it a --shape",
                   unsure);
}

}  // namespace

std::string Inspect(const std::string& path) {
  onnx::Model model = onnx::ParseModel(MapFile(path).bytes());
  onnx::DropWeightsFromInputs(model);
  const std::optional<Packing> packing = onnx::ReadPacking(model);
  ModelInfo info = Declared(model);
  if (packing) Apply(*packing, info);

  std::string text = std::format("{}: {} ONNX model \"{}\"", Printable(path),
                                 packing ? "packed" : "plain", info.name);
  if (info.max_batch > 1) text += std::format(", for batches of up to {}", info.max_batch);
  if (info.merge) text += ", merged across clients";
  text += "\n";
  for (const TensorInfo& input : info.inputs) text += Row("input", input);
  for (const TensorInfo& output : info.outputs) text += Row("output", output);
  if (const size_t size = onnx::PrivateData(MapFile(path).bytes()).size(); size > 0)
    text += std::format("private data of {} bytes\n", size);
  std::string refusal;
  try {
    onnx::RefuseNewerVersions(model);
    onnx::RefuseFiles(model);
    CheckInputsAndOutputs(info);
  } catch (const Error& error) {
    refusal = std::format("no: {}", error.what());
  }
  for (const Api& api : kApis)
    text +=
        std::format("{:<10} {}\n", api.name, refusal.empty() ? Verdict(api, model, info) : refusal);
  return text;
}

}  // namespace npud::npuctl
