#include "client/core/library.h"

#include "client/core/core.h"

namespace npud::client {
namespace {

std::atomic<uintptr_t> last_handle = 0;

template <typename T>
Error Unknown(Handle handle) {
  const auto unknown = [handle](Code code, std::string_view kind) {
    return Error(code, handle, " is no ", kind,
                 " handle of this process: it was never issued, or is released");
  };
  if (std::is_same_v<T, Model>) return unknown(Code::kUnknownModel, "model");
  if (std::is_same_v<T, ModelTask>) return unknown(Code::kUnknownTask, "task");
  return unknown(Code::kUnknownHandle, std::is_same_v<T, MatMul> ? "MatMul" : "job");
}

}  // namespace

struct Library::KeptJob {
  std::unique_ptr<Job> job;
  Mutex mutex;
  bool collected NPUD_GUARDED_BY(mutex) = false;
  std::optional<Error> error NPUD_GUARDED_BY(mutex);
};

void Library::Init() {
  initialised_ = true;
  Connect();
  const Lock lock(mutex_);
  ++inits_;
  initialised_ = true;
}

void Library::Exit() {
  Holdings released;  // outside the lock, here and below, since that calls the daemon
  const Lock lock(mutex_);
  if (inits_ > 0 && --inits_ > 0) return;
  initialised_ = false;
  std::swap(released, held_);
}

void Library::CheckInitialised() const {
  if (!initialised_)
    throw Error(Code::kNotInitialised,
                "the library is not initialised; call its init function first");
}

std::shared_ptr<Connection> Library::Connect() {
  CheckInitialised();
  std::shared_ptr<Connection> connection = core_.Connect();
  device_count_ = connection->device_count();
  const Lock lock(mutex_);
  return held_.connection = connection;
}

template <typename T>
Handle Library::Keep(std::shared_ptr<T> item) {
  const Handle handle{++last_handle};
  const Lock lock(mutex_);
  held_.items.emplace(handle, std::move(item));
  return handle;
}

template <typename T>
std::shared_ptr<T> Library::Find(Handle handle) const {
  CheckInitialised();
  const Lock lock(mutex_);
  const auto found = held_.items.find(handle);
  const auto* item =
      found != held_.items.end() ? std::get_if<std::shared_ptr<T>>(&found->second) : nullptr;
  if (item == nullptr) throw Unknown<T>(handle);
  return *item;
}

template <typename T>
void Library::Release(Handle handle) {
  const std::shared_ptr<T> released = Find<T>(handle);
  const Lock lock(mutex_);
  if (held_.items.erase(handle) == 0) throw Unknown<T>(handle);
}

template Handle Library::Keep(std::shared_ptr<Model>);
template Handle Library::Keep(std::shared_ptr<ModelTask>);
template Handle Library::Keep(std::shared_ptr<MatMul>);
template std::shared_ptr<Model> Library::Find(Handle) const;
template std::shared_ptr<ModelTask> Library::Find(Handle) const;
template std::shared_ptr<MatMul> Library::Find(Handle) const;
template void Library::Release<Model>(Handle);
template void Library::Release<ModelTask>(Handle);
template void Library::Release<MatMul>(Handle);

Handle Library::KeepJob(std::unique_ptr<Job> job) {
  auto kept = std::make_shared<KeptJob>();
  kept->job = std::move(job);
  return Keep(std::move(kept));
}

bool Library::Query(Handle job, uint32_t device, bool wait) {
  const std::shared_ptr<KeptJob> kept = Find<KeptJob>(job);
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

std::shared_ptr<Task> Library::ImageTask() {
  const std::shared_ptr<Connection> connection = Connect();
  {
    const Lock lock(mutex_);
    if (held_.image_task && held_.image_task->courier()->task().connection() == connection)
      return held_.image_task;
  }
  v1::CreateTaskRequest request;
  request.mutable_convert_images();
  auto task = std::make_shared<Task>(connection, request);
  const Lock lock(mutex_);
  held_.image_task.swap(task);
  return held_.image_task;
}

}  // namespace npud::client
