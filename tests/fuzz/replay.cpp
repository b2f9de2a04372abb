// Stands in for libFuzzer in an ordinary build: it runs the target on the files that it is given.

#include "proto/base/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): A throw fails the test.
  for (const char* path : std::span(argv, argc).subspan(1)) {
    const std::string bytes = npud::ReadFile(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
