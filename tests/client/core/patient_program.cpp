// This TY_NPU program runs the model "negate" once for each line of its input, and says whether the
// result was right. It knows nothing of daemons that come and go.

#include <iostream>
#include <print>

#include "tests/support/program.h"

int main(int argc, char** argv) try {
  using namespace npud::testing;
  if (argc != 2) return 2;
  Must(TY_NPU_SysInit());
  Call call = Program(std::filesystem::path(argv[1]).replace_extension()).NewCall();
  for (std::string line; std::getline(std::cin, line);) {
    const float value = ++View(call.in())[0];
    const bool right = call.Forward() == 0 && View(call.out())[0] == -value;
    std::println("{}", right ? "right" : "wrong");
    std::fflush(stdout);
  }
  return 0;
} catch (const std::exception& exception) {
  std::println(stderr, "{}", exception.what());
  return 1;
}
