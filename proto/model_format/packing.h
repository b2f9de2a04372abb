// Defines what `npuctl pack` records in a model, beside the changes that it makes to the graph.
// docs/models.md describes the format, which every later version must go on reading.
#pragma once

#include <map>
#include <string>

#include "proto/tensor/image.h"

namespace npud {

struct Packing {
  int64_t max_batch = 1;
  std::map<std::string, Preprocessing> images;  // The keys are the names of inputs.
  std::map<std::string, Shape> output_limits;   // The keys are the names of outputs.
  bool merge = false;
};

// Flags and files use these words for the values of ChannelOrder, Fit and YuvMatrix.
inline constexpr std::array<std::string_view, 3> kOrderNames = {"rgb", "bgr", "gray"};
inline constexpr std::array<std::string_view, 3> kFitNames = {"stretch", "letterbox",
                                                              "letterbox-top-left"};
inline constexpr std::array<std::string_view, 4> kMatrixNames = {"bt601", "bt709", "bt601-full",
                                                                 "bt709-full"};

// Returns the position of `word` among `names`. If it is absent, throws an Error that lists them.
size_t IndexOfName(std::span<const std::string_view> names, std::string_view word);

std::string ToJson(const Packing& packing);
// Throws kModelMalformed, or kUnsupported for a later format.
Packing ParsePacking(std::string_view json);

// Records the packing in the description of a model. Throws if the two contradict each other.
void Apply(const Packing& packing, ModelInfo& model);

}  // namespace npud
