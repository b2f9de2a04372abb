// Finds the scales and zero points of a model's quantised inputs and outputs.
#pragma once

#include "proto/model_format/onnx.pb.h"
#include "runtime/worker/onnx/report.pb.h"

namespace npud::onnx {

// Adds to `report` each input and output for which the graph has one constant scale and zero point.
void ReportQuantisation(const Graph& graph, Report& report);

}  // namespace npud::onnx
