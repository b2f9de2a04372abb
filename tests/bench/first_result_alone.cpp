// `first_result_alone MODEL` works as first_result does, but with an ONNX Runtime of its own.
//
// It links the engine, so whoever starts it must turn the engine's telemetry off. bench_start has
// done that by opening the engine itself.

#include <onnxruntime_cxx_api.h>
#include <unistd.h>

int main(int /*argc*/, char** argv) try {
  if (std::getenv("ORT_DISABLE_TELEMETRY") == nullptr) return 1;
  const Ort::Env engine;
  Ort::Session session(engine, argv[1], Ort::SessionOptions());
  std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  shape[0] = 1;
  Ort::Value input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(),
                                                     shape.data(), shape.size());
  std::memset(input.GetTensorMutableRawData(), 0, input.GetTensorSizeInBytes());
  const std::array names = {session.GetInputNames()[0], session.GetOutputNames()[0]};
  const std::array pointers = {names[0].c_str(), names[1].c_str()};
  session.Run(Ort::RunOptions(), pointers.data(), &input, 1, &pointers[1], 1);
  _exit(write(STDOUT_FILENO, "\n", 1) == 1 ? 0 : 1);
} catch (const std::exception&) {
  return 1;
}
