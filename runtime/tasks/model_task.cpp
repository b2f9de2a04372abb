#include "runtime/tasks/model_task.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "proto/base/job_checks.h"
#include "runtime/kernels/image.h"
#include "runtime/tasks/merge.h"

namespace npud {
namespace {

using Views = boost::container::small_vector<TensorView, 4>;

// Moves named inputs to their places in the model's order.
void PutInOrder(std::span<Operand> inputs, const std::vector<TensorInfo>& infos) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name.empty()) continue;
    const auto rest = inputs.subspan(i);
    const auto found =
        std::ranges::find_if(rest, [&](const Operand& o) { return o.name == infos[i].name; });
    if (found == rest.end()) {
      throw OperandUse{OperandUse::kInput, infos[i].name}.Mismatch(
          "is missing; \"{}\" is in its place", Printable(inputs[i].name));
    }
    std::swap(inputs[i], *found);
  }
}

// Returns whether each batched operand that states no shape holds exactly `batch` items.
bool HoldsBatch(std::span<const Operand> operands, const std::vector<TensorInfo>& infos,
                int64_t batch) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorInfo& info = infos[i];
    if (!info.batched() || !info.item_shape || !operands[i].shape.empty()) continue;
    const std::optional<Image>& image = operands[i].image;
    const size_t item =
        image ? ImageLayout(*image).frame_pitch : ByteSize(info.type, *info.item_shape).value_or(0);
    const uint64_t given = operands[i].size;
    if (item == 0 || given % item != 0 || given / item != static_cast<uint64_t>(batch))
      return false;
  }
  return true;
}

// Moves a result whose size depends on the data into `buffer`, and zeroes the rest of the buffer.
// Throws if the result's shape exceeds `limit`.
void PlaceBounded(Tensor& result, std::span<const int64_t> limit, std::span<std::byte> buffer) {
  if (!std::ranges::equal(result.shape, limit, std::less_equal())) {
    throw Error(Code::kOutputMismatch,
                "output \"{}\" came out as {}, past its packed maximum of {}; pack it with a "
                "larger --shape",
                result.name, ShapeText(result.shape), ShapeText(limit));
  }
  const size_t size =
      std::exchange(result.bytes, {}).copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
  std::fill(buffer.begin() + static_cast<ptrdiff_t>(size), buffer.end(), std::byte{0});
}

std::vector<std::string> TensorsToDump(const std::vector<OperatorInfo>& operators,
                                       const std::vector<DumpSelection>& selections) {
  std::vector<std::string> names;
  for (const DumpSelection& selection : selections) {
    if (selection.operator_index >= operators.size()) {
      throw Error(Code::kInvalidArgument, "there is no operator {} to dump; the model has {}",
                  selection.operator_index, operators.size());
    }
    for (uint32_t bit = 1; const auto& part : operators[selection.operator_index].parts) {
      for (size_t i = 0; (selection.parts & bit) != 0 && i < part.size(); ++i)
        names.push_back(part[i].name);
      bit <<= 1U;
    }
  }
  return names;
}

}  // namespace

// Runs one forward pass. Its ports are the inputs in the model's order, then any output buffers.
class ModelTask::Forward : public Work {
 public:
  Forward(std::shared_ptr<ModelTask> task, JobArguments& arguments)
      : task_(std::move(task)),
        model_(task_->model_->info()),
        profile_(arguments.profile),
        dump_(std::move(arguments.dump)),
        operands_(arguments.inputs.size() + arguments.outputs.size()) {
    CheckOperandCounts(
        {arguments.inputs.size(), arguments.outputs.size()},
        {model_.inputs.size(), arguments.outputs.empty() ? 0 : model_.outputs.size()});
    ports_.reserve(arguments.inputs.size() + arguments.outputs.size());
    PutInOrder(arguments.inputs, model_.inputs);
    const int64_t requested_batch = task_->batch_;
    if (requested_batch > 1 && (requested_batch <= model_.max_batch ||
                                (HoldsBatch(arguments.inputs, model_.inputs, requested_batch) &&
                                 HoldsBatch(arguments.outputs, model_.outputs, requested_batch)))) {
      batch_ = requested_batch;
    }
    for (size_t i = 0; i < arguments.inputs.size(); ++i)
      Bind(arguments.inputs[i], model_.inputs[i], OperandUse::kInput);
    for (size_t i = 0; i < arguments.outputs.size(); ++i)
      Bind(arguments.outputs[i], model_.outputs[i], OperandUse::kOutput);
  }

  std::vector<Tensor> Run(const Lease& lease) override {
    Views views;
    Open(lease, views);
    const std::span<const TensorView> inputs(views.data(), model_.inputs.size());
    const std::span<const TensorView> outputs(views.data() + inputs.size(),
                                              views.size() - inputs.size());

    Executable& executable = *task_->model_->executables[lease.device];
    std::vector<OperatorTime> profile;
    std::vector<Tensor> dump;
    std::vector<Tensor> results =
        executable.Run(inputs, outputs, lease, profile_ ? &profile : nullptr);
    if (!dump_.empty())
      dump = executable.Dump(inputs, TensorsToDump(executable.Operators(), dump_), lease);
    if (profile_ || !dump_.empty()) task_->SetDiagnostics(std::move(profile), std::move(dump));

    for (size_t i = inputs.size(); i < ports_.size(); ++i) {
      if (ports_[i].info->bounded)
        PlaceBounded(results[i - inputs.size()], ports_[i].shape(), operands_[i]);
    }
    return Close(std::move(results));
  }

  Mergeable mergeable() const override {
    if (!model_.merge || profile_ || !dump_.empty()) return {};
    const int64_t items = ports_[0].shape()[0];
    const auto holds_them = [items](const Port& port) {
      const Shape& item = *port.info->item_shape;
      const Shape& shape = port.shape();
      return shape.size() == item.size() && shape[0] == items * item[0] &&
             std::equal(item.begin() + 1, item.end(), shape.begin() + 1);
    };
    if (items < 1 || items >= model_.max_batch || !std::ranges::all_of(ports_, holds_them))
      return {};
    return {&model_, items, model_.max_batch};
  }

  std::vector<std::vector<Tensor>> RunMerged(std::span<Work* const> all,
                                             const Lease& lease) override {
    std::vector<Views> views(all.size());
    std::vector<std::span<const TensorView>> parts;
    for (size_t i = 0; i < all.size(); ++i) {
      static_cast<Forward*>(all[i])->Open(lease, views[i]);
      parts.emplace_back(views[i].data(), views[i].size());
    }
    auto results = RunBatched(*task_->model_->executables[lease.device], parts, lease);
    for (size_t i = 0; i < all.size(); ++i)
      results[i] = static_cast<Forward*>(all[i])->Close(std::move(results[i]));
    return results;
  }

  std::atomic<Duration>& cost() override { return task_->cost_; }

 private:
  struct Port {
    const TensorInfo* info;
    std::optional<Shape> own_shape;  // This is empty if the port has the item shape.
    std::unique_ptr<ImageLayout> frame;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it
    std::unique_ptr<std::byte[]> drawn;

    const Shape& shape() const { return own_shape ? *own_shape : *info->item_shape; }
  };

  void Open(const Lease& lease, Views& views) {
    if (task_->has_diagnostics_.load(std::memory_order_relaxed)) task_->SetDiagnostics({}, {});
    operands_.Open();
    views.reserve(ports_.size());
    for (size_t i = 0; i < ports_.size(); ++i) {
      Port& port = ports_[i];
      TensorView view = operands_.View(i, port.info->type, port.shape());
      view.frame = port.frame.get();
      if (port.frame && port.info->image)
        view = {view.type, view.shape, Draw(port, view.bytes.data(), lease)};
      views.push_back(port.info->bounded ? TensorView{} : view);
    }
  }

  // Closes the operands, and adds to `results` the outputs that have a buffer but no block.
  std::vector<Tensor> Close(std::vector<Tensor> results) {
    operands_.Close();
    const size_t first = model_.inputs.size();
    for (size_t i = first; i < ports_.size(); ++i) {
      auto bytes = operands_.TakeResult(i);
      if (!bytes) continue;
      results.resize(ports_.size() - first);
      results[i - first].bytes = std::move(*bytes);
    }
    return results;
  }

  void Bind(Operand& operand, const TensorInfo& info, OperandUse::Role role) {
    OperandUse use{role, info.name};
    if (role == OperandUse::kOutput && !operand.buffer) throw use.Mismatch("has no buffer");
    if (operand.image && !info.takes_image)
      throw use.Mismatch("is no image; make it one with `npuctl pack --image`");
    if (!operand.image && operand.type != DataType::kUndefined && operand.type != info.type) {
      throw use.Mismatch("is {}, not {}", TraitsOf(info.type).name, TraitsOf(operand.type).name);
    }
    Port& port = ports_.emplace_back(Port{&info, OwnShape(operand, info, use)});
    if (operand.image && !info.image) {
      port.frame = std::make_unique<ImageLayout>(*operand.image);
      use.image_bytes = port.frame->bytes;
    } else if (operand.image) {
      if (port.shape()[0] < 1 || port.shape()[0] > kMaxBatch)
        throw use.Mismatch("takes from 1 to {} images", kMaxBatch);
      if (ByteSize(info.type, port.shape()).value_or(SIZE_MAX) > kMaxResultBytes) {
        throw Error(Code::kLimit, "input \"{}\" would take more than {} bytes; send fewer images",
                    info.name, kMaxResultBytes);
      }
      port.frame = std::make_unique<ImageLayout>(*operand.image);
      const uint64_t bytes =
          static_cast<uint64_t>(port.shape()[0] - 1) * port.frame->frame_pitch + port.frame->bytes;
      use.image_bytes = std::min<uint64_t>(bytes, SIZE_MAX);
    } else {
      use = {role, info.name, info.type, port.shape(), 0, /*by_engine=*/!info.bounded};
    }
    operands_.Add(operand, use);
  }

  std::optional<Shape> OwnShape(const Operand& operand, const TensorInfo& info,
                                const OperandUse& use) const {
    if (operand.shape.size() > kMaxRank)
      throw use.Mismatch("has more than {} dimensions", kMaxRank);
    if (!operand.shape.empty()) {
      if (info.shape && !Fits(operand.shape, *info.shape)) {
        throw use.Mismatch("has shape {}, not {}", ShapeText(*info.shape),
                           ShapeText(operand.shape));
      }
      return Shape(operand.shape.begin(), operand.shape.end());
    }
    if (!info.shape && !info.item_shape)
      return Shape{};  // With a free rank, a shape without dimensions means a scalar.
    if (!info.item_shape)
      throw use.Mismatch("has the free shape {}; state one", ShapeText(*info.shape));
    if (batch_ == 1 || !info.batched()) return {};
    Shape shape = *info.item_shape;
    if (__builtin_mul_overflow(shape[0], batch_, shape.data()))
      throw use.Mismatch("is too large for the batch");
    return shape;
  }

  // Turns a port's frames into the tensor that the model takes.
  static std::span<std::byte> Draw(Port& port, const std::byte* pixels, const Lease& lease) {
    const ImageInput& image = *port.info->image;
    const size_t size = ByteSize(port.info->type, port.shape()).value();
    const size_t item = size / static_cast<size_t>(port.shape()[0]);
    const size_t plane = image.channels_last ? item : item / image.channels();
    port.drawn.reset(new std::byte[size]);
    for (size_t offset = 0; offset < size; offset += item) {
      DrawImage(*port.frame, pixels + offset / item * port.frame->frame_pitch, image,
                {&port.drawn[offset], port.info->type, image.width, image.height,
                 image.channels_last, plane / image.height, plane},
                lease);
    }
    return {port.drawn.get(), size};
  }

  const std::shared_ptr<ModelTask> task_;
  const ModelInfo& model_;
  const bool profile_;
  const std::vector<DumpSelection> dump_;
  int64_t batch_ = 1;
  boost::container::small_vector<Port, 4> ports_;
  Operands operands_;
};

std::unique_ptr<Work> ModelTask::MakeWork(JobArguments& arguments) {
  return std::make_unique<Forward>(std::static_pointer_cast<ModelTask>(shared_from_this()),
                                   arguments);
}

std::vector<OperatorTime> ModelTask::profile() const {
  const Lock lock(mutex_);
  return profile_;
}

std::vector<Tensor> ModelTask::TakeDump() {
  const Lock lock(mutex_);
  return std::exchange(dump_, {});
}

void ModelTask::SetDiagnostics(std::vector<OperatorTime> profile, std::vector<Tensor> dump) {
  const Lock lock(mutex_);
  has_diagnostics_ = !profile.empty() || !dump.empty();
  profile_.swap(profile);
  dump_.swap(dump);
}

}  // namespace npud
