// npud-loader is the child process that first opens a client's model, so that one which crashes
// the engine, never finishes loading or asks for terabytes fails alone.
//
// It is run as `npud-loader ENGINE FOLDER cpu|portable`. It reads kSourceFile there, and writes the
// others.
#pragma once

#include <filesystem>
#include <stop_token>

namespace npud::onnx {

inline constexpr const char* kSourceFile = "source.onnx";
inline constexpr const char* kGraphFile = "graph.onnx";  // It holds the optimised graph.
inline constexpr const char* kWeightsFile = "weights";   // It is laid out to be mapped.
inline constexpr const char* kReportFile = "report";     // It holds a Report message.

// This is part of the cache's key. Raise it when the loader's output changes.
inline constexpr int kLoaderRevision = 5;

struct Loader {
  std::filesystem::path program;
  std::filesystem::path engine;
  std::chrono::seconds time_limit{120};
  // If set, the graph keeps to standard operators and the model's own types.
  bool portable = false;

  // Blocks until the child has written its report; throws if it has not.
  void Run(const std::filesystem::path& folder, const std::stop_token& stop_token) const;
};

}  // namespace npud::onnx
