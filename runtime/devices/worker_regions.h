// Decides which memory one worker maps: the blocks that its jobs have named, and a staging area.
#pragma once

#include <unordered_map>

#include "proto/base/posix.h"
#include "runtime/devices/device.h"
#include "runtime/worker/worker.pb.h"

namespace npud {

// Each call adds to `request` what the worker must map or unmap for it. This class is not
// thread-safe.
class WorkerRegions {
 public:
  // Describes the operands in `run`. One that lies in a block's file is used in place, and any
  // other goes through the staging area.
  void AddOperands(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                   worker::Request& request, worker::Run& run);
  // Copies the staged outputs to their places, once the worker has written them.
  void CompleteOutputs();

  // Returns the start of the staging area, whose earlier contents are lost, and names it in
  // `place`.
  std::span<std::byte> Stage(size_t size, worker::Request& request, worker::Place& place);

  // Returns the descriptors that must go with the request. They stay open until the next one.
  std::vector<int> TakeDescriptors() { return std::exchange(descriptors_, {}); }
  size_t staging_size() const { return staging_.bytes().size(); }

 private:
  struct MappedBlock {
    std::weak_ptr<const Block> block;  // This also keeps a new block from having the same key.
    uint64_t id = 0;
  };

  uint64_t Map(int file, uint64_t size, worker::Request& request);
  uint64_t RegionOf(const Block& block, worker::Request& request);
  void UnmapUnused(worker::Request& request);

  uint64_t last_id_ = 0;
  uint64_t jobs_ = 0;
  std::vector<int> descriptors_;
  std::unordered_map<const Block*, MappedBlock> blocks_;

  uint64_t staging_id_ = 0;
  Descriptor staging_file_;
  Mapping staging_;
  std::vector<std::pair<std::span<const std::byte>, std::byte*>> staged_outputs_;
};

}  // namespace npud
