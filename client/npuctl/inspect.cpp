#include <fmt/format.h>

#include <set>

#include "client/npuctl/commands.h"
#include "client/npuctl/edit.h"
#include "client/tynpu/describe.h"
#include "proto/core/checks.h"
#include "proto/core/files.h"

namespace npud::npuctl {
namespace {

std::string Row(std::string_view kind, const TensorInfo& info) {
  std::string text = fmt::format("{:<7} {}: {} {}", kind, info.name, TraitsOf(info.type).name,
                                 info.shape ? ShapeText(*info.shape) : "of any rank");
  if (info.bounded) text += ", at most " + ShapeText(*info.item_shape);
  if (const auto& image = info.image) {
    const auto values = [&](const auto& all) {
      return fmt::join(all.begin(), all.begin() + image->channels(), ",");
    };
    text +=
        fmt::format("\n        takes frames: {}, {}, mean {}, std {}, yuv {}",
                    kOrderNames.at(static_cast<size_t>(image->order)),
                    kFitNames.at(static_cast<size_t>(image->fit)), values(image->mean),
                    values(image->deviation), kMatrixNames.at(static_cast<size_t>(image->matrix)));
    if (image->fit != Fit::kStretch) text += fmt::format(", pad {}", image->pad);
  }
  return text + "\n";
}

// The tensors downstream of an operator whose result's size depends on the data.
std::set<std::string> SizedByData(const onnx::Graph& graph) {
  const std::set<std::string> kTypes = {"Compress", "NonMaxSuppression", "NonZero", "Unique"};
  std::set<std::string> names;
  for (const onnx::Node& node : graph.node()) {
    const bool fed = std::any_of(node.input().begin(), node.input().end(),
                                 [&](auto& name) { return names.contains(name); });
    if (fed || kTypes.contains(node.op_type()))
      names.insert(node.output().begin(), node.output().end());
    names.erase("");
  }
  return names;
}

std::string TyNpuVerdict(const onnx::Model& model, ModelInfo info) {
  // The daemon's engine can work out more shapes than the file declares.
  const std::set<std::string> sized_by_data = SizedByData(model.graph());
  std::string unsure;
  for (TensorInfo& output : info.outputs) {
    if (output.item_shape || sized_by_data.contains(output.name)) continue;
    unsure = output.name;
    output.item_shape = Shape(output.shape.value_or(Shape{}).size(), 1);
  }
  try {
    tynpu::Describe(info, *std::make_unique<T_TY_ModelDesc>());
  } catch (const Error& error) {
    return Text("no: ", error.what());
  }
  return unsure.empty() ? "yes"
                        : Text("yes, if the inputs' shapes settle that of \"", unsure,
                               "\"; if not, give it a --shape");
}

}  // namespace

std::string Inspect(const std::string& path) {
  onnx::Model model = onnx::ParseModel(MapFile(path).bytes());
  onnx::DropWeightsFromInputs(model);
  const std::optional<Packing> packing = onnx::ReadPacking(model);
  ModelInfo info = Declared(model);
  if (packing) Apply(*packing, info);

  std::string text = fmt::format("{}: {} ONNX model \"{}\"", Printable(path),
                                 packing ? "packed" : "plain", info.name);
  if (info.max_batch > 1) text += fmt::format(", for batches of up to {}", info.max_batch);
  text += "\n";
  for (const TensorInfo& input : info.inputs) text += Row("input", input);
  for (const TensorInfo& output : info.outputs) text += Row("output", output);
  try {
    onnx::RefuseFiles(model);
    CheckEdges(info);
  } catch (const Error& error) {
    return text + fmt::format("TY_NPU  no: {0}\ngRPC    no: {0}\n", error.what());
  }
  return text + fmt::format("TY_NPU  {}\ngRPC    yes\n", TyNpuVerdict(model, info));
}

}  // namespace npud::npuctl
