// Runs ONNX Runtime in this process, as its users do, to give answers and speeds to compare with.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace npud::testing {

class Reference {
 public:
  struct Options {
    int threads = 0;  // Zero stands for the engine's default.
    bool stop_spinning = false;
    int64_t batch = 1;
    // This names a GPU build of the engine, to run on a GPU in full precision.
    const char* cuda_engine = nullptr;
  };

  // Loads ModelPath(name). A free dimension is taken to be the batch.
  explicit Reference(const std::string& name) : Reference(name, Options{0, false, 1, nullptr}) {}
  Reference(const std::string& name, Options options);
  ~Reference();

  // These return an input's buffer, which holds zeros at first.
  std::span<std::byte> input(size_t index = 0);
  std::span<float> floats(size_t index = 0);
  void Run();
  // Returns the first output of the latest run.
  std::vector<float> output() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace npud::testing
