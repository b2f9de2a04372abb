#include "proto/tensor/model_checks.h"

#include <algorithm>

#include "proto/base/limits.h"

namespace npud {

void CheckModelSize(int64_t bytes) {
  if (bytes == 0) throw Error(Code::kModelSize, "the model is empty");
  if (bytes < 0 || bytes > kMaxModelBytes) {
    throw Error(Code::kModelSize, "the model's size is {}; it must be from 1 to {} bytes", bytes,
                kMaxModelBytes);
  }
}

void CheckInputsAndOutputs(const ModelInfo& model) {
  if (model.outputs.empty() || std::max(model.inputs.size(), model.outputs.size()) > kMaxOperands) {
    throw Error(
        Code::kModelUnusable,
        "the model has {} inputs and {} outputs; it needs an output, and may have {} of each",
        model.inputs.size(), model.outputs.size(), kMaxOperands);
  }
  for (const auto* infos : {&model.inputs, &model.outputs}) {
    for (const TensorInfo& info : *infos) {
      if (info.name != Printable(info.name)) {
        throw Error(Code::kModelUnusable,
                    "the tensor name \"{}\" is too long, or is not printable UTF-8; rename it",
                    Printable(info.name));
      }
      if (TraitsOf(info.type).bits == 0) {
        throw Error(Code::kUnsupportedType,
                    "\"{}\" is no tensor of a supported numeric type; export the model without "
                    "strings, sequences, maps or 8-bit floats at its edges",
                    info.name);
      }
    }
  }
}

void CheckFixed(const TensorInfo& info, std::string_view kind, bool below_4_gib) {
  if (!info.item_shape) {
    throw Error(Code::kUnsupported,
                "{} \"{}\" has a free dimension ({}), and this API needs fixed sizes; give it one "
                "with `npuctl pack --shape`",
                kind, info.name, info.shape ? ShapeText(*info.shape) : "any rank");
  }
  if (ByteSize(info.type, *info.item_shape).value_or(SIZE_MAX) >=
      (below_4_gib ? UINT32_MAX : SIZE_MAX)) {
    throw Error(Code::kUnsupported, "{} \"{}\" ({}) is too large for this API{}", kind, info.name,
                ShapeText(*info.item_shape), below_4_gib ? ", whose buffers end at 4 GiB" : "");
  }
}

}  // namespace npud
