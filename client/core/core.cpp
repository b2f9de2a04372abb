#include "client/core/core.h"

#include <pthread.h>

namespace npud::client {
namespace {

// For a daemon that is starting at the same moment.
constexpr Duration kFirstConnectPatience = std::chrono::seconds(1);

std::atomic<uintptr_t> last_handle = 0;

template <typename T>
Error Unknown(Handle handle) {
  const auto unknown = [handle](Code code, std::string_view kind) {
    return Error(code, handle, " is no ", kind,
                 " handle of this process: it was never issued, or is released");
  };
  if (std::is_same_v<T, Model>) return unknown(Code::kUnknownModel, "model");
  if (std::is_same_v<T, Task>) return unknown(Code::kUnknownTask, "task");
  return unknown(Code::kUnknownHandle, "job");
}

}  // namespace

struct Core::KeptJob {
  explicit KeptJob(Job started) : job(std::move(started)) {}

  Job job;
  Mutex mutex;
  bool collected NPUD_GUARDED_BY(mutex) = false;
  std::optional<Error> error NPUD_GUARDED_BY(mutex);
};

Core& Core::Get() {
  static Core* core = [] {
    // The parent's locks may be held and its handles are not the child's, so the child leaves all
    // of that alone. To the child, the parent's blocks are ordinary memory.
    pthread_atfork(nullptr, nullptr, [] {
      Channel::CloseInChild();
      if (core == nullptr) return;
      const bool initialised = core->initialised_;
      core = new Core;
      core->initialised_ = initialised;
    });
    return new Core;
  }();
  return *core;
}

void Core::Init() {
  initialised_ = true;
  Connect();
  const Lock lock(mutex_);
  ++inits_;
  initialised_ = true;
}

void Core::Exit() {
  Handles released;  // outside the lock, since that calls the daemon
  {
    const Lock lock(mutex_);
    if (inits_ > 0 && --inits_ > 0) return;
    initialised_ = false;
    std::swap(released, handles_);
  }
  const Lock lock(connecting_);
  kept_open_.reset();
}

void Core::CheckInitialised() const {
  if (!initialised_)
    throw Error(Code::kNotInitialised,
                "the library is not initialised; call its init function first");
}

std::shared_ptr<Connection> Core::Connect() {
  const Lock lock(connecting_);
  std::shared_ptr<Connection> connection = connection_.lock();
  if (!connection || !connection->channel().alive()) {
    const bool patient = !std::exchange(has_waited_, true);
    connection = std::make_shared<Connection>(patient ? kFirstConnectPatience : Duration::zero());
    connection_ = connection;
    has_waited_ = false;
  }
  if (initialised_) kept_open_ = connection;
  return connection;
}

std::shared_ptr<Model> Core::LoadModel(Buffer bytes) {
  CheckInitialised();
  return Model::Load(Connect(), memory_, bytes);
}

Handle Core::Keep(std::shared_ptr<Model> model) {
  return Insert(&Handles::models, std::move(model));
}

std::shared_ptr<Model> Core::FindModel(Handle model) const { return Find(&Handles::models, model); }

void Core::ReleaseModel(Handle model) { Erase(&Handles::models, model); }

Handle Core::CreateTask(Handle model, int64_t batch) {
  return Insert(&Handles::tasks, std::make_shared<Task>(*FindModel(model), batch));
}

std::shared_ptr<Task> Core::FindTask(Handle task) const { return Find(&Handles::tasks, task); }

void Core::ReleaseTask(Handle task) { Erase(&Handles::tasks, task); }

Handle Core::Keep(Job job) {
  return Insert(&Handles::jobs, std::make_shared<KeptJob>(std::move(job)));
}

bool Core::Query(Handle job, uint32_t device, bool wait) {
  const std::shared_ptr<KeptJob> kept = Find(&Handles::jobs, job);
  kept->job.connection().device(device);
  if (wait) kept->job.Wait();
  if (!kept->job.ended()) return false;

  const Lock collecting(kept->mutex);
  if (!std::exchange(kept->collected, true)) {
    try {
      kept->job.Collect();
    } catch (const Error& error) {
      kept->error = error;
    }
    const Lock lock(mutex_);
    handles_.collected.push_back(job);
    if (handles_.collected.size() > kMaxOpenJobs) {
      handles_.jobs.erase(handles_.collected.front());
      handles_.collected.pop_front();
    }
  }
  if (kept->error) throw Error(*kept->error);
  return true;
}

template <typename T>
Handle Core::Insert(Table<T> Handles::*table, std::shared_ptr<T> item) {
  const Handle handle{++last_handle};
  const Lock lock(mutex_);
  (handles_.*table).emplace(handle, std::move(item));
  return handle;
}

template <typename T>
std::shared_ptr<T> Core::Find(Table<T> Handles::*table, Handle handle) const {
  CheckInitialised();
  const Lock lock(mutex_);
  const auto found = (handles_.*table).find(handle);
  if (found == (handles_.*table).end()) throw Unknown<T>(handle);
  return found->second;
}

template <typename T>
void Core::Erase(Table<T> Handles::*table, Handle handle) {
  const std::shared_ptr<T> released = Find(table, handle);  // outside the lock
  const Lock lock(mutex_);
  if ((handles_.*table).erase(handle) == 0) throw Unknown<T>(handle);
}

}  // namespace npud::client
