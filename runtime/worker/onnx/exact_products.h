// Keeps 8-bit products exact on x86 processors without VNNI.
//
// There the engine multiplies unsigned by signed bytes with an instruction that adds pairs of
// products in 16 bits, and saturates. Its kernels for operands of one type are exact. Its own
// remedy, session.x64quantprecision, misses some forms and refuses others, so npud does not use it.
#pragma once

#include <optional>

#include "proto/model_format/onnx.pb.h"
#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

// Returns whether the engine picks the saturating kernels on this CPU.
bool ProductsSaturate();

// Returns an equivalent model none of whose products saturates, or nothing if `model` needs no
// change. Unless it must stay `portable`, its groups of DequantizeLinear, an operator and
// QuantizeLinear are fused first. `model` is left as it was. Throws Error or Ort::Exception.
std::optional<Model> WithExactProducts(const Ort::Env& engine, Model& model, bool portable,
                                       const std::filesystem::path& scratch_folder);

// Stops an instance from fusing such groups into new products that would saturate. The groups that
// are left then run in floating point.
void KeepProductsExact(Ort::SessionOptions& options);

}  // namespace npud::onnx
