// Times TY_NPU_MatMul against oneDNN in this process. docs/performance.md has the method.

#include <dnnl.h>

#include <format>

#include "tests/bench/measure.h"
#include "tests/support/matrices.h"
#include "tests/support/process.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

void Size(uint32_t m, uint32_t n, uint32_t k, std::string_view target) {
  Matrices p(m, n, k);
  std::vector<int32_t> theirs(size_t{m} * n);
  const auto onednn = [&] {
    const int32_t no_offset = 0;
    Must(dnnl_gemm_s8s8s32('N', 'T', 'F', m, n, k, 1, View<int8_t>(p.a.mem).data(), k, 0,
                           View<int8_t>(p.b.mem).data(), k, 0, 0, theirs.data(), n, &no_offset));
  };
  const auto samples = Compare({onednn, [&] { Must(p.Multiply()); }}, 12, 250ms);
  const std::string name = std::format("{}x{}x{}", m, n, k);
  PrintLatency(
      name + (theirs == Values<int32_t>(p.c.mem) ? ": oneDNN" : ": oneDNN, whose result differs"),
      samples[0]);
  PrintLatency(name + ": TY_NPU_MatMul", samples[1]);
  PrintResult("oneDNN over npud", samples[0].p50() / samples[1].p50(), "x", target);
}

void Run() {
  const Daemon daemon;
  Must(TY_NPU_SysInit());
  Size(1, 10000, 768, "aim: 2");
  Size(16, 10000, 768, "must: 1");
  Size(1024, 1024, 1024, "must: 1");
  Size(3, 100, 127, "no target");
  Size(333, 517, 201, "no target");
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
