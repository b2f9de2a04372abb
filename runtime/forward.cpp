#include "runtime/forward.h"

#include <algorithm>

#include "proto/core/checks.h"

namespace npud {
namespace {

template <typename... Parts>
Error Mismatch(Code code, const TensorInfo& info, const Parts&... parts) {
  return Error(code, code == Code::kInputMismatch ? "input \"" : "output \"", info.name, "\" ",
               parts...);
}

bool Overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

// Moves named inputs to their places in the model's order.
void PutInOrder(std::span<Operand> inputs, const std::vector<TensorInfo>& infos) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name.empty()) continue;
    const auto rest = inputs.subspan(i);
    const auto found = std::find_if(rest.begin(), rest.end(),
                                    [&](const Operand& o) { return o.name == infos[i].name; });
    if (found == rest.end()) {
      throw Mismatch(Code::kInputMismatch, infos[i], "is missing; \"", Printable(inputs[i].name),
                     "\" is in its place");
    }
    std::swap(inputs[i], *found);
  }
}

// Whether every operand that grows with the batch holds exactly `batch` items.
bool HoldsBatch(std::span<const Operand> operands, const std::vector<TensorInfo>& infos,
                int64_t batch) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorInfo& info = infos[i];
    if (!info.batched() || !info.item_shape || !operands[i].shape.empty()) continue;
    Shape shape = *info.item_shape;
    shape.push_back(batch);
    const uint64_t size = operands[i].block ? operands[i].size : operands[i].data.size();
    if (ByteSize(info.type, shape) != size) return false;
  }
  return true;
}

bool Fits(std::span<const int64_t> shape, const Shape& declared) {
  return std::equal(
      shape.begin(), shape.end(), declared.begin(), declared.end(),
      [](int64_t given, int64_t own) { return own == kFreeDimension || own == given; });
}

}  // namespace

Forward::Forward(std::shared_ptr<Task> task, std::span<Operand> inputs, std::span<Operand> outputs,
                 Results results)
    : task_(std::move(task)), results_(std::move(results)), input_count_(inputs.size()) {
  const ModelInfo& model = task_->model->info();
  CheckOperandCounts({inputs.size(), outputs.size()},
                     {model.inputs.size(), results_ ? 0 : model.outputs.size()});
  PutInOrder(inputs, model.inputs);
  const bool batched = task_->batch > 1 && HoldsBatch(inputs, model.inputs, task_->batch) &&
                       HoldsBatch(outputs, model.outputs, task_->batch);
  const int64_t batch = batched ? task_->batch : 1;

  bound_.reserve(inputs.size() + outputs.size());  // views point into it
  views_.reserve(bound_.capacity());
  for (size_t i = 0; i < inputs.size(); ++i) {
    Bind(inputs[i], model.inputs[i], batch, Code::kInputMismatch);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& info = model.outputs[i];
    if (!outputs[i].block) throw Mismatch(Code::kOutputMismatch, info, "has no buffer");
    Bind(outputs[i], info, batch, Code::kOutputMismatch);
    for (size_t j = 0; j < i; ++j) {
      if (Overlap(bound_.back().place, bound_[input_count_ + j].place)) {
        throw Mismatch(Code::kOutputMismatch, info, "overlaps output \"", model.outputs[j].name,
                       "\"");
      }
    }
  }
}

void Forward::Bind(Operand& operand, const TensorInfo& info, int64_t batch, Code mismatch) {
  if (operand.type != DataType::kUndefined && operand.type != info.type) {
    throw Mismatch(mismatch, info, "is ", TraitsOf(info.type).name, ", not ",
                   TraitsOf(operand.type).name);
  }

  Bound& bound = bound_.emplace_back();
  std::span<const int64_t> shape;
  if (operand.shape.size() > kMaxRank) {
    throw Mismatch(mismatch, info, "has more than ", kMaxRank, " dimensions");
  }
  if (!operand.shape.empty()) {
    if (info.shape && !Fits(operand.shape, *info.shape)) {
      throw Mismatch(mismatch, info, "has shape ", ShapeText(*info.shape), ", not ",
                     ShapeText(operand.shape));
    }
    shape = bound.shape = Shape(operand.shape.begin(), operand.shape.end());
  } else if (info.item_shape && batch > 1 && info.batched()) {
    shape = bound.shape = *info.item_shape;
    bound.shape[0] *= batch;  // HoldsBatch() has ruled out overflow
  } else if (info.item_shape) {
    shape = *info.item_shape;
  } else if (info.shape) {  // with a free rank, no dimensions mean a scalar
    throw Mismatch(mismatch, info, "has the free shape ", ShapeText(*info.shape), "; state one");
  }

  const std::optional<size_t> size = ByteSize(info.type, shape);
  if (!size) throw Mismatch(mismatch, info, "cannot have shape ", ShapeText(shape));
  if (operand.block ? operand.size < *size : operand.data.size() != *size) {
    throw Mismatch(mismatch, info, "needs ", *size, " bytes for ", TraitsOf(info.type).name, " ",
                   ShapeText(shape), ", but has ",
                   operand.block ? operand.size : operand.data.size());
  }
  if (operand.block) {
    bound.place = operand.block->Slice(operand.offset, operand.size).first(*size);
    bound.block = std::move(operand.block);
  } else {
    const auto data = std::as_bytes(std::span(operand.data));
    bound.copy.assign(data.begin(), data.end());
  }
  views_.push_back({info.type, shape, bound.block ? bound.place : std::span(bound.copy)});
}

// Whether the engine must be given a copy of an operand that lies in a block.
bool Forward::MustCopy(size_t index) const {
  const std::span<const std::byte> place = bound_[index].place;
  const TypeTraits type = TraitsOf(views_[index].type);
  const bool aligned =
      reinterpret_cast<uintptr_t>(place.data()) % std::clamp(type.bits / 8, 1U, 8U) == 0;
  if (type.steers_engine || !aligned) return true;
  const auto outputs = std::span(bound_).subspan(input_count_);
  return index < input_count_ &&
         std::any_of(outputs.begin(), outputs.end(),
                     [&](const Bound& output) { return Overlap(place, output.place); });
}

void Forward::Run(const Lease& lease) {
  for (size_t i = 0; i < bound_.size(); ++i) {
    Bound& bound = bound_[i];
    if (bound.place.empty() || !MustCopy(i)) continue;
    if (i < input_count_) {
      bound.copy.assign(bound.place.begin(), bound.place.end());
    } else {
      bound.copy.resize(bound.place.size());
    }
    views_[i].bytes = bound.copy;
  }

  const std::span<const TensorView> views = views_;
  std::vector<Tensor> results = task_->model->executables[lease.device]->Run(
      views.first(input_count_), views.subspan(input_count_), lease);

  if (results_) *results_ = std::move(results);
  for (const Bound& output : std::span(bound_).subspan(input_count_)) {
    std::copy(output.copy.begin(), output.copy.end(), output.place.begin());
  }
}

}  // namespace npud
