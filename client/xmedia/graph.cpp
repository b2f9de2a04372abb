#include "client/xmedia/graph.h"

#include <unistd.h>

#include <boost/container/small_vector.hpp>
#include <cmath>

#include "client/xmedia/describe.h"
#include "proto/base/files.h"
#include "proto/model_format/packed_file.h"

namespace npud::xmedia {
namespace {

constexpr size_t kItemAlignment = 8;

void WriteProfile(const v1::ProfileResponse& profile, bool in_detail) {
  static std::atomic<int> count = 0;
  std::string text = "operator\ttype\tstart_us\tduration_us\n";
  double total = 0;
  for (const auto& step : profile.steps()) {
    total += step.duration_us();
    if (in_detail)
      text += Format("{}\t{}\t{}\t{}\n", step.name(), step.type(), std::llround(step.start_us()),
                     std::llround(step.duration_us()));
  }
  const char* folder = std::getenv("NPUD_PROFILE_DIR");
  WriteFile(std::filesystem::path(folder != nullptr ? folder : "") /
                Format("npud-profile-{}-{}.tsv", getpid(), ++count),
            Format("{}all\t\t0\t{}\n", text, std::llround(total)));
}

}  // namespace

// Holds the arguments of one run, with dense copies of batches whose items have gaps between them.
class Graph::Run {
 public:
  Run(const std::vector<Port>& ports, size_t input_count, uint32_t batch) : batch_(batch) {
    for (const Port& port : ports) {
      const bool input = arguments_.size() < input_count;
      if (port.address == nullptr && port.size > 0) {
        throw VendorError(XMEDIA_CL_INVALID_OPERATION,
                          "\"{}\" has no buffer; call xmedia_cl_graph_set_inout first",
                          port.info->name);
      }
      const size_t items = port.info->batched() ? batch : 1;
      arguments_.push_back({{0, port.address, items * port.size}});
      if (items > 1 && port.size % kItemAlignment != 0)
        arguments_.back().buffer.pointer = CloseGaps(port, input);
    }
  }

  std::span<client::Argument> arguments() { return {arguments_.data(), arguments_.size()}; }

  void Complete() const {
    for (const Dense& dense : dense_) {
      for (size_t i = 0; !dense.input && i < batch_; ++i)
        std::copy_n(&dense.bytes[i * dense.size], dense.size, dense.Item(i));
    }
  }

 private:
  struct Dense {
    bool input;
    std::byte* address;
    size_t size;
    std::shared_ptr<const client::MappedBlock> pinned;
    std::vector<std::byte> bytes;

    std::byte* Item(size_t i) const { return address + i * RoundUp(size, kItemAlignment); }
  };

  std::byte* CloseGaps(const Port& port, bool input) {
    const client::BlockTable& memory = client::Core::Get().memory();
    Dense& dense =
        dense_.emplace_back(Dense{input, port.address, port.size, memory.Pin(port.address)});
    const auto needed = static_cast<size_t>(dense.Item(batch_ - 1) + port.size - port.address);
    client::Buffer buffer{0, port.address, needed};
    memory.Locate(buffer, *Cl().Connect());
    if (buffer.size < needed)
      throw Error(Code::kInputMismatch, "\"{}\" needs {} bytes for this batch, but has {}",
                  port.info->name, needed, buffer.size);
    dense.bytes.resize(batch_ * port.size);
    for (size_t i = 0; input && i < batch_; ++i)
      std::copy_n(dense.Item(i), port.size, &dense.bytes[i * port.size]);
    return dense.bytes.data();
  }

  size_t batch_;
  boost::container::small_vector<client::Argument, 4> arguments_;
  std::vector<Dense> dense_;
};

Graph::Graph(std::span<const std::byte> file, uint32_t device)
    : model_(std::make_shared<client::Model>(
          Cl().Connect(), client::Buffer{0, const_cast<std::byte*>(file.data()), file.size()})),
      private_data_(onnx::PrivateData(file)),
      device_(device) {
  CheckModel(info());
  for (const auto* infos : {&info().inputs, &info().outputs}) {
    for (const TensorInfo& each : *infos) ports_.push_back({&each, xmedia::Describe(each, 0).size});
  }
}

void Graph::Describe(bool inputs, xmedia_cl_tensor_info_inout& description) {
  const uint32_t maximum = MaxBatch(info());
  const size_t first = inputs ? 0 : info().inputs.size();
  const Lock lock(mutex_);
  uint32_t largest = 1;
  for (const Port& port : ports_) largest = std::max(largest, port.batch);
  for (uint32_t i = 0; i < description.num; ++i) {
    const Port& port = ports_[first + i];
    description.tensor[i] = xmedia::Describe(*port.info, first + i);
    description.tensor[i].addr = port.address;
    xmedia_cl_tensor_batch& allowed = description.tensor_batch[i] = {1, {1}};
    description.current_batch[i] = port.batch;
    if (!port.info->batched()) continue;
    if (!inputs) description.current_batch[i] = largest;
    allowed.batch_count = std::min<uint32_t>(maximum, XMEDIA_CL_BATCH_NUM);
    for (uint32_t n = 1; n <= allowed.batch_count; ++n)
      allowed.batch[n - 1] = n < allowed.batch_count ? n : maximum;
  }
}

void Graph::Bind(const xmedia_cl_tensor_info_inout* inputs,
                 const xmedia_cl_tensor_info_inout* outputs) {
  const size_t input_count = info().inputs.size();
  const auto check = [](const xmedia_cl_tensor_info_inout* side, size_t count,
                        std::string_view kind) {
    if (side == nullptr) return;
    if (side->num != count)
      throw Error(Code::kInvalidArgument, "the number of {}s is {}, but must be {}", kind,
                  side->num, count);
    for (size_t i = 0; i < count; ++i) {
      if (Required(side->tensor, "tensor")[i].addr == nullptr)
        throw Error(Code::kNullPointer, "the addr of {} {} is null", kind, i);
    }
  };
  check(inputs, input_count, "input");
  check(outputs, info().outputs.size(), "output");
  const uint32_t* batches = inputs != nullptr ? inputs->current_batch : nullptr;
  const Lock lock(mutex_);
  for (size_t i = 0; batches != nullptr && i < input_count; ++i) CheckBatch(ports_[i], batches[i]);
  for (size_t i = 0; i < ports_.size(); ++i) {
    const bool input = i < input_count;
    if (const auto* side = input ? inputs : outputs)
      ports_[i].address = static_cast<std::byte*>(side->tensor[input ? i : i - input_count].addr);
    if (input && batches != nullptr) ports_[i].batch = batches[i];
  }
}

void Graph::SetBatch(uint32_t input, uint32_t batch) {
  if (input >= info().inputs.size())
    throw Error(Code::kInvalidArgument, "there is no input {}; the model has {}", input,
                info().inputs.size());
  const Lock lock(mutex_);
  CheckBatch(ports_[input], batch);
  ports_[input].batch = batch;
}

void Graph::SetPriority(Priority priority) {
  const Lock lock(mutex_);
  priority_ = priority;
}

void Graph::SetProfiling(std::optional<xmedia_cl_profiling_type_e> type) {
  const Lock lock(mutex_);
  const auto before = std::exchange(profiling_, type);
  model_->profiling = type.has_value();
  if (type || !before || !task_) return;
  const v1::ProfileResponse profile = task_->Profile();
  if (!profile.steps().empty()) WriteProfile(profile, before == XMEDIA_CL_PROFILING_TYPE_NORMAL);
}

void Graph::Process() {
  std::shared_ptr<Event> earlier;
  {
    const Lock lock(mutex_);
    earlier = std::exchange(submitted_, {}).lock();
  }
  if (earlier) earlier->Wait();
  std::optional<Run> run;
  std::shared_ptr<client::ModelTask> task;
  client::JobOptions options = client::OptionsFor(device_);
  {
    const Lock lock(mutex_);
    const uint32_t batch = Batch();
    run.emplace(ports_, info().inputs.size(), batch);
    task = TaskFor(batch);
    options.priority = priority_;
  }
  task->Run(run->arguments(), options);
  run->Complete();
}

std::shared_ptr<Event> Graph::Submit() {
  const Lock lock(mutex_);
  const uint32_t batch = Batch();
  const auto run = std::make_shared<Run>(ports_, info().inputs.size(), batch);
  client::JobOptions options = client::OptionsFor(device_, priority_, /*asynchronous=*/true);
  options.place.stream = stream_;
  auto event = std::make_shared<Event>(TaskFor(batch)->Start(run->arguments(), options),
                                       [run] { run->Complete(); });
  submitted_ = event;
  return event;
}

void Graph::CheckBatch(const Port& port, uint32_t batch) const {
  const uint32_t maximum = port.info->batched() ? MaxBatch(info()) : 1;
  if (batch >= 1 && batch <= maximum) return;
  throw VendorError(
      batch == 0 ? XMEDIA_CL_INVALID_VALUE : XMEDIA_CL_OUT_OF_MAX_BATCH,
      "the batch of input \"{}\" is {}, but must be from 1 to {}; see `npuctl pack --max-batch`",
      port.info->name, batch, maximum);
}

uint32_t Graph::Batch() const {
  uint32_t batch = 0;
  for (const Port& port : std::span(ports_).first(info().inputs.size())) {
    if (!port.info->batched()) continue;
    if (batch != 0 && batch != port.batch)
      throw Error(Code::kInvalidArgument,
                  "the inputs have batches of {} and {}; set the same for each", batch, port.batch);
    batch = port.batch;
  }
  return std::max(batch, 1U);
}

std::shared_ptr<client::ModelTask> Graph::TaskFor(uint32_t batch) {
  if (batch != task_batch_) task_ = std::make_shared<client::ModelTask>(model_, batch);
  task_batch_ = batch;
  return task_;
}

}  // namespace npud::xmedia
