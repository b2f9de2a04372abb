#include "runtime/worker/onnx/exact_products.h"

#include "runtime/worker/onnx/transform.h"
#include "runtime/worker/onnx/unsigned_operands.h"

namespace npud::onnx {
namespace {

namespace fs = std::filesystem;

bool Dequantises(Model& model) {
  bool found = false;
  ForEachNode(model,
              [&](const Node& node) { found = found || node.op_type() == "DequantizeLinear"; });
  return found;
}

// The engine does not optimise here, since it would fold products of constants, and wrongly.
Model WithUnsignedOperands(const Ort::Env& engine, Model model, const fs::path& scratch_folder) {
  if (!model.functions().empty()) model = Resolve(engine, model, ORT_DISABLE_ALL, scratch_folder);
  ListOperands(model);
  model = Resolve(engine, model, ORT_DISABLE_ALL, scratch_folder);
  MakeOperandsUnsigned(model);
  return model;
}

}  // namespace

bool ProductsSaturate() {
#ifdef __x86_64__
  // The engine prefers its AVX-512 kernels to those for AVX2, and its older ones are exact.
  if (__builtin_cpu_supports("avx512bw")) return !__builtin_cpu_supports("avx512vnni");
  return __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

std::optional<Model> WithExactProducts(const Ort::Env& engine, Model& model, bool portable,
                                       const fs::path& scratch_folder) {
  if (!ProductsSaturate()) return {};
  std::optional<Model> exact;
  if (HasIntegerProducts(model)) exact = WithUnsignedOperands(engine, model, scratch_folder);
  if (portable || !Dequantises(model)) return exact;
  try {
    return WithUnsignedOperands(engine, Fuse(engine, exact ? *exact : model, scratch_folder),
                                scratch_folder);
  } catch (const std::exception&) {
    // The engine cannot reopen every model that it has fused. The groups then stay as they are.
    return exact;
  }
}

void KeepProductsExact(Ort::SessionOptions& options) {
  if (ProductsSaturate())
    options.AddConfigEntry("optimization.disable_specified_optimizers",
                           "QDQSelectorActionTransformer");
}

}  // namespace npud::onnx
