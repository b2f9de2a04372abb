#include "client/core/api_state.h"

#include "client/core/core.h"
#include "proto/base/job_checks.h"

namespace npud::client {
namespace {

std::atomic<uintptr_t> last_handle = 0;

Error Unknown(const HandleKind& kind, Handle handle) {
  return Error(kind.unknown, "{} is no {} handle of this process: it was never issued, or is {}",
               Raw(handle), kind.name, kind.ended);
}

}  // namespace

struct ApiState::JobEntry : ApiObject {
  static constexpr HandleKind kKind{"job"};

  std::unique_ptr<JobFuture> job;
  Mutex mutex;
  bool collected NPUD_GUARDED_BY(mutex) = false;
  std::optional<Error> error NPUD_GUARDED_BY(mutex);
};

void ApiState::Init() {
  initialised_ = true;
  Connect();
  const Lock lock(mutex_);
  ++inits_;
  initialised_ = true;
}

bool ApiState::Exit() {
  Resources released;  // Releasing calls the daemon, so it happens after the lock is dropped.
  const Lock lock(mutex_);
  if (inits_ > 0) --inits_;
  if (inits_ > 0) return false;
  initialised_ = false;
  std::swap(released, held_);
  return true;
}

bool ApiState::open() const {
  const Lock lock(mutex_);
  return inits_ > 0;
}

void ApiState::CheckInitialised() const {
  if (!initialised_)
    throw Error(Code::kNotInitialised,
                "the library is not initialised; call its init function first");
}

std::shared_ptr<Connection> ApiState::Connect() {
  CheckInitialised();
  const std::shared_ptr<Connection> connection = core_.Connect();
  device_count_ = connection->device_count();
  const Lock lock(mutex_);
  return held_.connection = connection;
}

Handle ApiState::Register(const HandleKind& kind, std::shared_ptr<ApiObject> object) {
  CheckInitialised();
  const Handle handle{++last_handle};
  const Lock lock(mutex_);
  held_.items.emplace(handle, Item{kind.name, std::move(object)});
  return handle;
}

std::shared_ptr<ApiObject> ApiState::Find(const HandleKind& kind, Handle handle) const {
  CheckInitialised();
  const Lock lock(mutex_);
  const auto found = held_.items.find(handle);
  if (found == held_.items.end() || found->second.kind != kind.name) throw Unknown(kind, handle);
  return found->second.object;
}

std::shared_ptr<ApiObject> ApiState::Release(const HandleKind& kind, Handle handle) {
  std::shared_ptr<ApiObject> released = Find(kind, handle);
  const Lock lock(mutex_);
  if (held_.items.erase(handle) == 0) throw Unknown(kind, handle);
  return released;
}

Handle ApiState::RegisterJob(std::unique_ptr<JobFuture> job) {
  auto kept = std::make_shared<JobEntry>();
  kept->job = std::move(job);
  return Register(std::move(kept));
}

bool ApiState::Query(Handle job, uint32_t device, bool wait) {
  const std::shared_ptr<JobEntry> kept = Find<JobEntry>(job);
  CheckDevice(device, device_count_);
  if (kept->job && wait) kept->job->Wait();
  if (kept->job && !kept->job->ended()) return false;

  const Lock collecting(kept->mutex);
  if (!std::exchange(kept->collected, true)) {
    try {
      if (kept->job) kept->job->Collect();
    } catch (const Error& error) {
      kept->error = error;
    }
    const Lock lock(mutex_);
    held_.collected.push_back(job);
    if (held_.collected.size() > kMaxOpenJobs) {
      held_.items.erase(held_.collected.front());
      held_.collected.pop_front();
    }
  }
  if (kept->error) throw Error(*kept->error);
  return true;
}

std::shared_ptr<Task> ApiState::TaskOf(v1::CreateTaskRequest::KindCase kind) {
  CheckInitialised();
  {
    const Lock lock(mutex_);
    if (const std::shared_ptr<Task>& task = held_.tasks[kind]) return task;
  }
  v1::CreateTaskRequest request;
  if (kind == v1::CreateTaskRequest::kConvertImages) request.mutable_convert_images();
  if (kind == v1::CreateTaskRequest::kCopy) request.mutable_copy();
  if (kind == v1::CreateTaskRequest::kApplyElementwise) request.mutable_apply_elementwise();
  auto task = Task::Create(Connect(), request);
  const Lock lock(mutex_);
  held_.tasks[kind].swap(task);
  return held_.tasks[kind];
}

}  // namespace npud::client
