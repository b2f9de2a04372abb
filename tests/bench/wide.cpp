// Times models that npud was not tuned for, through every interface. The arguments are further
// models. docs/performance.md has the method.

#include <format>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <print>

#include "acl/acl.h"
#include "tests/bench/grpc.h"
#include "tests/bench/measure.h"
#include "tests/support/graph.h"
#include "tests/support/reference.h"
#include "tests/support/relay.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;
using Action = std::function<void()>;

aclmdlDataset* OnDevice(const std::vector<xmedia_cl_tensor>& tensors) {
  aclmdlDataset* dataset = aclmdlCreateDataset();
  for (const xmedia_cl_tensor& tensor : tensors) {
    void* memory = nullptr;
    Must(aclrtMalloc(&memory, tensor.size, ACL_MEM_MALLOC_HUGE_FIRST));
    Must(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(memory, tensor.size)));
  }
  return dataset;
}

double ByNpuctl(const std::string& model, const fs::path& answer) {
  MustSucceed(Child(Words{"sh", "-c", R"("$0" bench "$1" --seconds 0.5 --json >"$2")",
                          BuiltFile("bin/npuctl"), ModelPath(model), answer}));
  return nlohmann::json::parse(ReadFile(answer))["total_seconds"]["p50"].get<double>() * 1e6;
}

// Adds a line to `table` for each interface: its ratio to the baseline, and then the text to show.
void Model(const std::string& model, const Daemon& daemon, const std::string& echo_address,
           const fs::path& table) {
  const bool remote = !echo_address.empty();
  Reference reference(model);
  const Call call = Program(model).NewCall();
  const BoundGraph graph(model);
  uint32_t id = 0;
  Must(aclmdlLoadFromFile(ModelPath(model).c_str(), &id));
  const aclmdlDataset* inputs = OnDevice(graph.in.tensors);
  aclmdlDataset* outputs = OnDevice(graph.out.tensors);
  std::vector<std::string> names = {"TY_NPU", "xmedia_cl", "AscendCL"};
  std::vector<Action> actions = {[&] { Must(call.Forward()); }, [&] { Must(graph.Process()); },
                                 [&] { Must(aclmdlExecute(id, inputs, outputs)); }};
  if (remote) {
    const std::string& address = daemon.network_address();
    size_t bytes = 0;
    for (const Tensors* side : {&graph.in, &graph.out})
      for (const xmedia_cl_tensor& tensor : side->tensors) bytes += tensor.size;
    names.insert(names.end(),
                 {"gRPC Forward", "inference protocol, gRPC", "inference protocol, HTTP"});
    actions.insert(actions.end(), {ForwardCall(address, model), InferCall(address, model),
                                   HttpInferCall(address, daemon.Status().http_listeners(0), model),
                                   EchoCall(echo_address, bytes / 2)});
  }
  actions.emplace_back([&] { reference.Run(); });
  const std::vector<Samples> samples = Compare(actions, 4, 60ms);

  double limit = 0;
  for (const Samples& part : std::span(samples).subspan(names.size())) limit += part.p50();
  const auto add = [&](const std::string& name, double time) {
    std::ofstream(table, std::ios::app)
        << std::format("{} {:<14} {:<7} {:<25} {:>10.1f} {:>10.1f} {:>+9.1f} {:>6.2f}\n",
                       time / limit, fs::path(model).filename().native(),
                       remote ? "remote" : "local", name, time, limit, time - limit, time / limit);
  };
  for (size_t i = 0; i < names.size(); ++i) add(names[i], samples[i].p50());
  add("npuctl bench", ByNpuctl(model, daemon.folder() / "answer"));
}

void Run(const Words& models) {
  const Daemon daemon("http = '127.0.0.1:0'");
  const fs::path table = daemon.folder() / "table";
  const std::string echo_address = FreeLoopbackAddress();
  const Child echo([&] { ServeEcho(echo_address); });
  for (const bool remote : {false, true}) {
    MustSucceed(Child([&] {
      if (remote) setenv("NPUD_ADDRESS", daemon.network_address().c_str(), 1);
      Must(TY_NPU_SysInit() + xmedia_cl_init() + aclInit(nullptr));
      Must(aclrtSetDevice(0));
      for (const std::string& model : models)
        Model(model, daemon, remote ? echo_address : "", table);
    }));
  }
  std::multimap<double, std::string, std::greater<>> by_gap;
  for (const std::string& line : ReadLines(table))
    by_gap.emplace(std::stod(line), line.substr(line.find(' ')));
  std::println("  {:<48} {:>10} {:>10} {:>9} {:>6}", "The widest gap first", "p50, us", "limit",
               "added", "ratio");
  for (const auto& [gap, line] : by_gap) std::println(" {}", line);
}

}  // namespace
}  // namespace npud::bench

int main(int argc, char** argv) {
  return npud::bench::Main([&] {
    npud::testing::Words models = {"mlp", "many_inputs", "int8_network", "transformer",
                                   "mobilenet_v2"};
    for (const char* file : std::span(argv + 1, argc - 1))
      models.push_back(std::filesystem::absolute(file).replace_extension());
    npud::bench::Run(models);
  });
}
