// Implements the backend of the `cpu` device, which runs ONNX Runtime on this machine's cores.

#include <format>

#include "proto/model_format/onnx.pb.h"
#include "runtime/worker/onnx/cpu_runner.h"
#include "runtime/worker/onnx/onnx_device.h"

namespace npud::onnx {
namespace {

// The engine builds its tables of kernels for its first instance. Doing that now lets all forks of
// this process share them.
void BuildKernelTables(const Ort::Env& engine) {
  Model model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  Graph& graph = *model.mutable_graph();
  Value& input = *graph.add_input();
  input.set_name("x");
  input.mutable_type()->mutable_tensor_type()->set_elem_type(
      std::to_underlying(DataType::kFloat32));
  graph.add_output()->set_name("y");
  Node& node = *graph.add_node();
  node.set_op_type("Neg");
  node.add_input("x");
  node.add_output("y");
  const std::string bytes = model.SerializeAsString();
  const Ort::Session first(engine, bytes.data(), bytes.size(), BaseOptions());
}

class CpuDevice : public OnnxDevice {
 public:
  explicit CpuDevice(const Setup& setup) : OnnxDevice(setup) { BuildKernelTables(engine()); }

  DeviceInfo info() const override {
    return {"cpu", std::format("ONNX Runtime {}", EngineVersion())};
  }

 private:
  std::shared_ptr<Runner> NewRunner(const Prepared& model) override {
    return std::make_shared<CpuRunner>(engine(), model);
  }
};

}  // namespace

std::unique_ptr<worker::Backend> OpenDevice(const CpuSpec& /*spec*/, const Setup& setup) {
  return std::make_unique<CpuDevice>(setup);
}

}  // namespace npud::onnx
