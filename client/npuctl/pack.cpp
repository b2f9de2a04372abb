#include <charconv>

#include "client/npuctl/commands.h"
#include "client/npuctl/edit.h"
#include "proto/base/error.h"
#include "proto/base/files.h"
#include "proto/model_format/external_weights.h"
#include "proto/model_format/packed_file.h"

namespace npud::npuctl {
namespace {

namespace fs = std::filesystem;

std::pair<std::string, std::string> Split(const std::string& setting) {
  const size_t equals = setting.rfind('=');
  if (equals == std::string::npos) {
    throw Error(Code::kInvalidArgument, "\"{}\" names no tensor; write NAME={}", Printable(setting),
                Printable(setting));
  }
  return {setting.substr(0, equals), setting.substr(equals + 1)};
}

Shape ParseShape(const std::string& text) {
  Shape shape;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of("xX,", start), text.size());
    const auto [stop, error] = std::from_chars(&text[start], &text[end], shape.emplace_back());
    if (error != std::errc() || stop != &text[end] || shape.back() < 1) {
      throw Error(Code::kInvalidArgument, "\"{}\" is no shape; write it like 1x3x224x224",
                  Printable(text));
    }
    start = end + 1;
  }
  return shape;
}

DataType ParseType(const std::string& text) {
  // These are the types that Cast supports in every version of ONNX.
  constexpr std::array kTypes = {DataType::kFloat32, DataType::kFloat16, DataType::kFloat64,
                                 DataType::kInt8,    DataType::kUint8,   DataType::kInt16,
                                 DataType::kUint16,  DataType::kInt32,   DataType::kUint32,
                                 DataType::kInt64,   DataType::kUint64,  DataType::kBool};
  std::array<std::string_view, kTypes.size()> names;
  std::ranges::transform(kTypes, names.begin(), [](DataType type) { return TraitsOf(type).name; });
  return kTypes.at(IndexOfName(names, text == "float" ? "float32" : text));
}

void SetShapes(const PackOptions& options, onnx::Model& model, Packing& packing) {
  const ModelInfo before = Declared(model);
  std::vector<TensorInfo> both = before.inputs;
  both.insert(both.end(), before.outputs.begin(), before.outputs.end());
  for (const std::string& setting : options.shapes) {
    const auto [name, text] = Split(setting);
    Shape shape = ParseShape(text);
    const TensorInfo& info = Named(both, name, "input or output");
    if (&info - both.data() >= std::ssize(before.inputs)) {
      packing.output_limits[name] = shape;
      continue;
    }
    if (packing.max_batch > 1 && shape[0] == 1 && info.batched()) shape[0] = kFreeDimension;
    FixShape(model, name, shape);
  }
}

void SetPerChannel(const std::vector<float>& given, const std::string& input, Preprocessing& image,
                   std::array<float, 3>& values) {
  if (given.size() > 1 && std::ssize(given) != image.channels()) {
    throw Error(Code::kInvalidArgument,
                "input \"{}\" has {} channels, so --mean and --std take one value or that many",
                input, image.channels());
  }
  for (size_t c = 0; !given.empty() && c < values.size(); ++c)
    values.at(c) = given[c % given.size()];
}

void SetImages(const PackOptions& options, const ModelInfo& model, Packing& packing) {
  for (const std::string& setting : options.images) {
    const auto [name, order] = Split(setting);
    Named(model.inputs, name, "input");
    packing.images[name].order =
        static_cast<ChannelOrder>(IndexOfName(kOrderNames, order == "grey" ? "gray" : order));
  }
  if (packing.images.empty() && (!options.mean.empty() || !options.deviation.empty() ||
                                 options.resize || options.pad || options.yuv)) {
    throw Error(Code::kInvalidArgument, "--mean, --std, --resize, --pad and --yuv need an --image");
  }
  for (auto& [name, image] : packing.images) {
    SetPerChannel(options.mean, name, image, image.mean);
    SetPerChannel(options.deviation, name, image, image.deviation);
    if (options.resize) image.fit = static_cast<Fit>(IndexOfName(kFitNames, *options.resize));
    if (options.yuv) image.matrix = static_cast<YuvMatrix>(IndexOfName(kMatrixNames, *options.yuv));
    image.pad = options.pad.value_or(image.pad);
    if (!(image.pad >= 0 && image.pad <= 255))
      throw Error(Code::kInvalidArgument, "--pad must be from 0 to 255");
  }
}

// The old file, which may be the input, stays until the new one is whole.
void Replace(const fs::path& path, std::string_view bytes) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    throw Error(Code::kInvalidArgument, "{} is not a file", path.native());
  const PrivateFolder beside(fs::absolute(path).parent_path());
  WriteFile(beside.path() / "model", bytes);
  fs::rename(beside.path() / "model", path);
}

}  // namespace

std::string Pack(const PackOptions& options) {
  onnx::Model model = onnx::ParseModel(MapFile(options.input).bytes());
  Packing packing = onnx::ReadPacking(model).value_or(Packing{});
  packing.max_batch = options.max_batch.value_or(packing.max_batch);
  packing.merge = options.merge.value_or(packing.merge);
  onnx::DropWeightsFromInputs(model);
  if (!options.outputs.empty()) {
    PickOutputs(model, options.outputs);
    std::erase_if(packing.output_limits, [&](const auto& limit) {
      return !std::ranges::contains(options.outputs, limit.first);
    });
  }
  SetShapes(options, model, packing);
  for (const std::string& setting : options.input_types)
    ConvertInput(model, Split(setting).first, ParseType(Split(setting).second));
  for (const std::string& setting : options.output_types)
    ConvertOutput(model, Split(setting).first, ParseType(Split(setting).second));
  ModelInfo info = Declared(model);
  SetImages(options, info, packing);
  Apply(packing, info);

  if (options.private_data) {
    if (fs::is_regular_file(*options.private_data) &&
        fs::file_size(*options.private_data) > onnx::kMaxPrivateBytes) {
      throw Error(Code::kLimit, "the private data may have at most {} bytes",
                  onnx::kMaxPrivateBytes);
    }
    onnx::SetMetadata(model, onnx::kPrivateKey,
                      onnx::EncodePrivateData(ReadFile(*options.private_data)));
  }
  onnx::InlineWeights(model, fs::path(options.input).parent_path());
  Replace(options.output, onnx::Pack(std::move(model), packing));
  return Inspect(options.output);
}

}  // namespace npud::npuctl
