// What `npuctl pack` records in a model, beside the changes that it makes to the graph.
// docs/models.md describes the format, which every later version must go on reading.
#pragma once

#include <map>
#include <string>

#include "proto/tensor/image.h"

namespace npud {

struct Packing {
  int64_t max_batch = 1;
  std::map<std::string, Preprocessing> images;  // by input
  std::map<std::string, Shape> output_limits;   // by output
  bool merge = false;
};

// The words for these values, in flags and in files.
inline constexpr std::array<std::string_view, 3> kOrderNames = {"rgb", "bgr", "gray"};
inline constexpr std::array<std::string_view, 3> kFitNames = {"stretch", "letterbox",
                                                              "letterbox-top-left"};
inline constexpr std::array<std::string_view, 4> kMatrixNames = {"bt601", "bt709", "bt601-full",
                                                                 "bt709-full"};

// The position of `word` among `names`. Throws an Error that lists them.
size_t IndexOfName(std::span<const std::string_view> names, std::string_view word);

std::string ToJson(const Packing& packing);
// Throws kModelMalformed, or kUnsupported for a later format.
Packing ParsePacking(std::string_view json);

// Marks the model's inputs and outputs. Throws where the packing contradicts them.
void Apply(const Packing& packing, ModelInfo& model);

}  // namespace npud
