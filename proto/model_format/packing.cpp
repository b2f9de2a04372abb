#include "proto/model_format/packing.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "proto/base/error.h"

namespace npud {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;
constexpr size_t kMaxJsonBytes = 1U << 20U;

// The JSON library would cast a huge number to an integer or a float without checking its range.
bool RefuseHugeNumber(int /*depth*/, Json::parse_event_t /*event*/, const Json& value) {
  if (value.is_number() && std::abs(value.get<double>()) > 0x1p62)
    throw Error(Code::kModelMalformed,
                "the model's packing has the number {}, which is too large; pack it again",
                value.dump());
  return true;
}

Preprocessing ParseImage(const Json& json) {
  const auto index = [&](const auto& names, const char* key) {
    return IndexOfName(names, json.at(key).get<std::string>());
  };
  return {static_cast<ChannelOrder>(index(kOrderNames, "order")),
          static_cast<Fit>(index(kFitNames, "resize")),
          static_cast<YuvMatrix>(index(kMatrixNames, "yuv")),
          json.at("pad"),
          json.at("mean"),
          json.at("std")};
}

TensorInfo& Named(std::vector<TensorInfo>& infos, const std::string& name) {
  const auto found = std::ranges::find_if(infos, [&](auto& info) { return info.name == name; });
  if (found == infos.end()) {
    throw Error(Code::kModelUnusable,
                "the model is packed for \"{}\", which it no longer has; pack it again",
                Printable(name));
  }
  return *found;
}

void CheckMergeable(const Packing& packing, const ModelInfo& model) {
  if (packing.max_batch < 2)
    throw Error(Code::kModelUnusable, "--merge needs a --max-batch above 1");
  if (!packing.output_limits.empty())
    throw Error(Code::kModelUnusable,
                "--merge cannot part an output whose size depends on the data");
  for (const TensorInfo& input : model.inputs) {
    if (input.batched() && WithOneItem(input)) continue;
    throw Error(Code::kModelUnusable,
                "--merge needs the first dimension of each input free, and the others fixed, but "
                "\"{}\" has shape {}",
                input.name, ShapeText(input.shape.value_or(Shape{})));
  }
}

}  // namespace

size_t IndexOfName(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  throw Error(Code::kInvalidArgument, R"("{}" is not one of {})", Printable(word),
              Join(names, ", "));
}

std::string ToJson(const Packing& packing) {
  Json images = Json::object();
  for (const auto& [name, image] : packing.images) {
    images[name] = {{"order", kOrderNames.at(static_cast<size_t>(image.order))},
                    {"resize", kFitNames.at(static_cast<size_t>(image.fit))},
                    {"yuv", kMatrixNames.at(static_cast<size_t>(image.matrix))},
                    {"pad", image.pad},
                    {"mean", image.mean},
                    {"std", image.deviation}};
  }
  return Json{{"format", kFormat},
              {"max_batch", packing.max_batch},
              {"merge", packing.merge},
              {"images", images},
              {"output_limits", packing.output_limits}}
      .dump();
}

Packing ParsePacking(std::string_view json) try {
  const Json parsed = Json::parse(json.substr(0, kMaxJsonBytes), RefuseHugeNumber);
  if (const int64_t format = parsed.at("format"); format != kFormat) {
    throw Error(Code::kUnsupported,
                "the model is packed in format {}, and this npud reads {}; upgrade npud", format,
                kFormat);
  }
  Packing packing{
      parsed.at("max_batch"), {}, parsed.at("output_limits"), parsed.value("merge", false)};
  for (const auto& image : parsed.at("images").items())
    packing.images[image.key()] = ParseImage(image.value());
  return packing;
} catch (const Json::exception& exception) {
  throw Error(Code::kModelMalformed, "the model's packing is damaged; pack it again: {}",
              Printable(exception.what()));
}

void Apply(const Packing& packing, ModelInfo& model) {
  model.max_batch = packing.max_batch;
  if (packing.max_batch < 1 || packing.max_batch > kMaxBatch) {
    throw Error(Code::kModelUnusable, "--max-batch must be from 1 to {}", kMaxBatch);
  }
  if (packing.max_batch > 1 && !model.inputs.empty() &&
      std::ranges::none_of(model.inputs, [](auto& input) { return input.batched(); })) {
    throw Error(Code::kModelUnusable,
                "--max-batch needs a free first dimension, but input \"{}\" has shape {}",
                model.inputs[0].name, ShapeText(model.inputs[0].shape.value_or(Shape{})));
  }
  model.merge = packing.merge;
  if (packing.merge) CheckMergeable(packing, model);
  for (const auto& [name, preprocessing] : packing.images) {
    TensorInfo& input = Named(model.inputs, name);
    input.takes_image = true;
    input.image = std::make_shared<ImageInput>(preprocessing, input);
  }
  for (const auto& [name, limit] : packing.output_limits) {
    TensorInfo& output = Named(model.outputs, name);
    if (!ByteSize(output.type, limit) || limit.size() > kMaxRank ||
        (output.shape && !Fits(limit, *output.shape))) {
      throw Error(Code::kModelUnusable, "output \"{}\" has shape {}, which {} contradicts", name,
                  ShapeText(output.shape.value_or(Shape{})), ShapeText(limit));
    }
    output.bounded = output.item_shape != limit;
    output.item_shape = limit;
  }
}

}  // namespace npud
