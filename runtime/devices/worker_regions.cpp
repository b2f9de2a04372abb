#include "runtime/devices/worker_regions.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "proto/base/bytes.h"
#include "proto/tensor/image.h"
#include "runtime/memory/pool.h"

namespace npud {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kSmallestStaging = 64U << 10U;
// A worker keeps about this many blocks mapped, and drops the freed ones once in this many jobs.
constexpr size_t kMaxMappedBlocks = 1024;
constexpr uint64_t kSweepInterval = 32;

bool InPlace(const TensorView& view) {
  return view.block != nullptr && view.block->descriptor() >= 0;
}

void Describe(const TensorView& view, worker::Run::Operand& operand) {
  operand.set_type(std::to_underlying(view.type));
  for (const int64_t extent : view.shape) operand.add_shape(extent);
  operand.mutable_place()->set_size(view.bytes.size());
  if (const Image* frame = view.frame) {
    for (const int32_t member :
         {static_cast<int32_t>(frame->format), frame->width, frame->height, frame->width_stride,
          frame->height_stride, frame->roi.x, frame->roi.y, frame->roi.width, frame->roi.height})
      operand.add_frame(member);
  }
}

}  // namespace

void WorkerRegions::AddOperands(std::span<const TensorView> inputs,
                                std::span<const TensorView> outputs, worker::Request& request,
                                worker::Run& run) {
  if (++jobs_ % kSweepInterval == 0) UnmapUnused(request);
  size_t staged_bytes = 0;
  for (const std::span<const TensorView> views : {inputs, outputs}) {
    for (const TensorView& view : views)
      staged_bytes += InPlace(view) ? 0 : RoundUp(view.bytes.size(), kAlignment);
  }
  if (worker::Place whole; staged_bytes > 0) Stage(staged_bytes, request, whole);

  staged_outputs_.clear();
  size_t offset = 0;
  const auto add = [&](const TensorView& view, bool input) {
    worker::Run::Operand& operand = input ? *run.add_inputs() : *run.add_outputs();
    Describe(view, operand);
    if (view.bytes.empty()) return;
    worker::Place& place = *operand.mutable_place();
    if (InPlace(view)) {
      place.set_region(RegionOf(*view.block, request));
      place.set_offset(view.bytes.data() - view.block->bytes().data());
      return;
    }
    const std::span<std::byte> staged = staging_.bytes().subspan(offset, view.bytes.size());
    place.set_region(staging_id_);
    place.set_offset(offset);
    offset += RoundUp(staged.size(), kAlignment);
    if (input) {
      std::ranges::copy(view.bytes, staged.begin());
    } else {
      // A part that the device does not write must not show an earlier job's data.
      std::ranges::fill(staged, std::byte{0});
      staged_outputs_.emplace_back(staged, view.bytes.data());
    }
  };
  for (const TensorView& view : inputs) add(view, /*input=*/true);
  for (const TensorView& view : outputs) add(view, /*input=*/false);
}

void WorkerRegions::CompleteOutputs() {
  for (const auto& [staged, place] : staged_outputs_) std::ranges::copy(staged, place);
  staged_outputs_.clear();
}

std::span<std::byte> WorkerRegions::Stage(size_t size, worker::Request& request,
                                          worker::Place& place) {
  if (size > staging_size()) {
    const size_t capacity =
        std::max(kSmallestStaging, RoundUp(size, std::max<size_t>(std::bit_floor(size) / 4, 1)));
    Descriptor file = CreateMemoryFile("npud-staging", capacity);
    Seal(file);
    staging_ = Mapping(file.get(), capacity, PROT_READ | PROT_WRITE);
    staging_file_ = std::move(file);
    if (staging_id_ != 0) request.add_unmap(staging_id_);
    staging_id_ = Map(staging_file_.get(), capacity, request);
  }
  place.set_region(staging_id_);
  place.set_size(size);
  return staging_.bytes().first(size);
}

uint64_t WorkerRegions::Map(int file, uint64_t size, worker::Request& request) {
  worker::Region& region = *request.add_map();
  region.set_id(++last_id_);
  region.set_size(size);
  descriptors_.push_back(file);
  return last_id_;
}

uint64_t WorkerRegions::RegionOf(const Block& block, worker::Request& request) {
  const auto [place, is_new] = blocks_.try_emplace(&block);
  if (is_new)
    place->second = {block.weak_from_this(),
                     Map(block.descriptor(), block.bytes().size(), request)};
  return place->second.id;
}

void WorkerRegions::UnmapUnused(worker::Request& request) {
  const bool too_many = blocks_.size() > kMaxMappedBlocks;
  std::erase_if(blocks_, [&](const auto& entry) {
    const bool unmap = too_many || entry.second.block.expired();
    if (unmap) request.add_unmap(entry.second.id);
    return unmap;
  });
}

}  // namespace npud
