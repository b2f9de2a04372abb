// Defines a fuzz target for each thing that npud parses itself, and NPUD_FUZZ_TARGET chooses one. A
// target may throw Error, and nothing else.

#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/frame.h"
#include "proto/messages.h"
#include "proto/model_format/onnx_model.h"
#include "proto/model_format/packed_file.h"
#include "runtime/devices/worker_replies.h"
#include "runtime/worker/onnx/graph.h"
#include "runtime/worker/onnx/quantisation.h"
#include "runtime/worker/onnx/unsigned_operands.h"
#include "server/http/bodies.h"
#include "server/session/session.h"
#include "tests/fuzz/world.h"

namespace npud::fuzz {
namespace {

// Hands out mostly small numbers, and now and then an extreme one.
class Numbers {
 public:
  explicit Numbers(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  int64_t Next() {
    const auto small = Take<int8_t>();
    if (small == INT8_MAX) return Take<int16_t>();
    return small == INT8_MIN ? Take<int64_t>() : small;
  }
  int32_t Next32() { return static_cast<int32_t>(Next()); }

 private:
  template <typename T>
  int64_t Take() {
    T value = 0;
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }

  std::string_view rest_;
};

void RingEntry(std::string_view bytes) {
  static const auto& ring_reader = *new JobRing(World::Get().client);
  static const Mapping memory(ring_reader.descriptors()[0], sizeof(ring::Ring),
                              PROT_READ | PROT_WRITE);
  ring::Slot& slot = memory.As<ring::Ring>().slots[0];
  slot.size = bytes.copy(slot.bytes.data(), slot.bytes.size());
  slot.sleepers = 1;
  const uint32_t submitted = slot.stamp =
      ring::WithPhase(slot.stamp + ring::kPhases, ring::Phase::kSubmitted);
  ++memory.As<ring::Ring>().queues[Priority::kNormal].count;
  Notify(ring_reader.descriptors()[1]);
  for (uint32_t stamp = submitted; ring::PhaseOf(stamp) < ring::Phase::kRefused; stamp = slot.stamp)
    FutexWait(slot.stamp, stamp, std::chrono::seconds(1));
  if (static_cast<Code>(slot.error.load()) == Code::kInternal)
    throw std::logic_error(slot.bytes.data());
}

// The input is all that a local connection sends, from its first byte.
void Handshake(std::string_view bytes) {
  World& world = World::Get();
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  const Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  WriteAll(theirs.get(), std::as_bytes(std::span(bytes)), "send");
  const auto session =
      std::make_shared<Session>(world.services, std::make_shared<Identity>(Identity{"stranger", 2}),
                                0, &world.board, Session::Sink{[](const SessionReply&) {}, [] {}});
  const Cleanup closing([&] { session->Close("its input ended"); });
  for (FrameReader reader(4096); const std::optional<Frame> frame = reader.Read(ours.get());
       world.RunBlockingCalls()) {
    Session::Request request;
    if (!request.ParseFromString(frame->bytes)) return;
    std::vector<Descriptor> files;
    if (request.has_restore() || request.has_load_model())
      files.push_back(CreateMemoryFile("sent", PageSize()));
    session->Serve(request, std::move(files));
  }
}

// The input is a model's file, or else the JSON of its packing.
void ModelFile(std::string_view bytes) {
  if (bytes.starts_with('{')) {
    ParsePacking(ToJson(ParsePacking(bytes)));
    return;
  }
  const auto file = std::as_bytes(std::span(bytes));
  onnx::Model model = onnx::ParseModel(file);
  onnx::RefuseFiles(model);
  const std::optional<Packing> packing = onnx::ReadPacking(model);
  onnx::DropWeightsFromInputs(model);
  onnx::Report report;
  onnx::ReportQuantisation(model.graph(), report);
  if (onnx::HasIntegerProducts(model)) onnx::ListOperands(model);
  onnx::DrawsAtRandom(model);
  onnx::OutputsNamedAfterBatch(model);
  ModelInfo info;
  for (const onnx::Value& input : model.graph().input()) {
    TensorInfo& declared = info.inputs.emplace_back(onnx::Declared(input));
    declared.item_shape = WithOneItem(declared);
  }
  for (const onnx::Value& output : model.graph().output())
    info.outputs.push_back(onnx::Declared(output));
  onnx::NameNodes(model);
  onnx::FixBatchToOne(model);
  onnx::PrivateData(file);
  if (packing) Apply(*packing, info);
}

// Gives the tensor an arbitrary image description, and returns its size in bytes, up to a cap.
size_t Describe(Numbers& numbers, v1::Tensor& tensor) {
  const Image image{static_cast<PixelFormat>(numbers.Next32()),
                    numbers.Next32(),
                    numbers.Next32(),
                    numbers.Next32(),
                    numbers.Next32(),
                    {numbers.Next32(), numbers.Next32(), numbers.Next32(), numbers.Next32()}};
  ToMessage(image, *tensor.mutable_image());
  return std::min<size_t>(ImageLayout(image).bytes, 1U << 18U);
}

// The input describes a frame with not a byte to spare, for a conversion or for a model.
void ImageDescription(std::string_view bytes) {
  Numbers numbers(bytes);
  v1::ForwardRequest request;
  const uint64_t model = numbers.Next() & 3;
  request.set_task(model >= 2 ? kFirstModelTask + model : kImageTask);
  v1::Tensor& input = *request.add_inputs();
  input.mutable_data()->resize(Describe(numbers, input));
  if (model < 2) Describe(numbers, *request.add_outputs());
  World::Get().Run(request);
}

void TensorViews(std::string_view bytes) {
  Numbers numbers(bytes);
  v1::ForwardRequest request;
  request.set_task(kElementwiseTask);
  v1::Elementwise& call = *request.mutable_elementwise();
  call.set_op(numbers.Next32());
  call.set_arithmetic(static_cast<v1::DataType>(numbers.Next32()));
  for (v1::Elementwise::Scalar* scalar : {call.mutable_alpha(), call.mutable_operand()}) {
    scalar->set_integer(numbers.Next());
    scalar->set_real(static_cast<double>(scalar->integer()));
  }
  while (!numbers.empty()) call.add_views(numbers.Next());
  World::Get().Run(request);
}

// The input is a byte that names the model, and a byte that chooses the form. Then comes a gRPC
// message or, after 'h', a line with the JSON's length and an HTTP body.
void InferenceRequest(std::string_view bytes) {
  if (bytes.size() < 2) return;
  World& world = World::Get();
  inference::ModelInferRequest message;
  if (const size_t line = bytes.find('\n');
      bytes[1] == 'h' && line != std::string_view::npos && line > 0) {
    HttpRequest request{true,
                        {},
                        std::string(bytes.substr(2, line - 2)),
                        std::string(bytes.substr(line + 1)),
                        world.caller};
    message = ParseInferRequest(request);
  } else if (!message.ParseFromString(std::string(bytes.substr(2)))) {
    return;
  }
  message.set_model_name(std::string(bytes.substr(0, 1)));
  Inference inference(world.services, *world.caller, message);
  WriteInferResponse(inference.Respond(inference.job()->work->Run({})), BinaryOutputs(message));
}

// The input is a byte that counts the bytes of data at its end, and before those a worker's reply.
// That is read as the answer to each kind of request.
void WorkerReply(std::string_view text) {
  if (text.empty()) return;
  const auto bytes = std::as_bytes(std::span(text)).subspan(1);
  const auto data = bytes.last(std::min<size_t>(static_cast<uint8_t>(text[0]), bytes.size()));
  worker::Reply reply;
  ParseReply(bytes, bytes.size() - data.size(), reply);
  ReadDevice(reply);
  ReadSandboxLayers(reply);
  ReadProfile(reply);
  ReadOperators(reply);
  const std::vector<Tensor> results =
      reply.has_model()
          ? ReadResults(reply, data, ReadModel(reply).info, {})
          : ReadDump(reply, data, std::vector<std::string>(reply.results_size(), "dumped"));
  for (const Tensor& result : results) {
    if (!result.bytes.empty() && ByteSize(result.type, result.shape) != result.bytes.size())
      throw std::logic_error("a result's size contradicts its shape");
  }
}

}  // namespace
}  // namespace npud::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace npud::fuzz;
  static const auto target = [] {
    const std::map<std::string_view, void (*)(std::string_view)> targets = {
        {"ring", RingEntry},         {"handshake", Handshake}, {"metadata", ModelFile},
        {"image", ImageDescription}, {"views", TensorViews},   {"inference", InferenceRequest},
        {"worker", WorkerReply}};
    const char* name = std::getenv("NPUD_FUZZ_TARGET");
    return targets.at(name != nullptr ? name : "");
  }();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const npud::Error& error) {
    if (error.code() == npud::Code::kInternal) throw;
  }
  return 0;
}
