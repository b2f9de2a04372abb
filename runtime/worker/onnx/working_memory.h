// Provides the engine's working memory on the host, limited for each job and shared by all models.
//
// The engine's own arenas belong to one instance each, have no limit for a run, and never shrink.
#pragma once

#include "runtime/worker/onnx/engine.h"

namespace npud::onnx {

// Limits each job to `of_a_job` bytes in instances made from now on. Only the first call counts.
void LimitWorkingMemory(Ort::Env& engine, uint64_t of_a_job);

// While this lives, what the engine takes on the calling thread counts as one job's.
class WorkingMemory {
 public:
  WorkingMemory();
  ~WorkingMemory();
  WorkingMemory(const WorkingMemory&) = delete;
  WorkingMemory& operator=(const WorkingMemory&) = delete;
};

// Gives the system most of what no job has used lately.
void ReturnIdleMemory();

}  // namespace npud::onnx
