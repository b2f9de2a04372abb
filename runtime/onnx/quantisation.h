// What the numbers of a model's quantised inputs and outputs stand for.
#pragma once

#include "proto/model_format/onnx.pb.h"
#include "runtime/onnx/report.pb.h"

namespace npud::onnx {

// Of those for which the graph has one constant scale and zero point.
void ReportQuantisation(const Graph& graph, Report& report);

}  // namespace npud::onnx
