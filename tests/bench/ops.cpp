// What one model's run costs through each vendor API. ops.py times the operators.

#include "acl/acl.h"
#include "tests/bench/measure.h"
#include "tests/support/graph.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

aclmdlDataset* OnDevice(size_t size) {
  void* memory = nullptr;
  aclmdlDataset* dataset = aclmdlCreateDataset();
  Must(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
  Must(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(memory, size)));
  return dataset;
}

void Model(const std::string& name, int rounds, Duration burst) {
  Call call = Program(name).NewCall();
  const BoundGraph graph(name);
  uint32_t id = 0;
  Must(aclmdlLoadFromFile(ModelPath(name).c_str(), &id));
  const aclmdlDataset* inputs = OnDevice(call.in().size);
  aclmdlDataset* outputs = OnDevice(call.out().size);
  const auto samples = Compare({[&] { Must(call.Forward()); }, [&] { Must(graph.Process()); },
                                [&] { Must(aclmdlExecute(id, inputs, outputs)); }},
                               rounds, burst);
  PrintLatency(name + ", TY_NPU_Forward", samples[0]);
  PrintResult(name + ", xmedia_cl_graph_process over that", samples[1].p50() / samples[0].p50(),
              "x", "must: within 10%");
  PrintResult(name + ", aclmdlExecute over that", samples[2].p50() / samples[0].p50(), "x",
              "must: within 10%");
}

void Run() {
  const Daemon daemon;
  Must(TY_NPU_SysInit() + xmedia_cl_init() + aclInit(nullptr));
  Must(aclrtSetDevice(0));
  Model("mlp", 20, 30ms);
  Model("mobilenet_v2", 6, 200ms);
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
