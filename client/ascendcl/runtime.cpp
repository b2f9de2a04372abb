// Implements acl/acl.h, and the devices, contexts, streams and events of acl/acl_rt.h.

#include "client/ascendcl/boundary.h"
#include "proto/base/files.h"

namespace {

using namespace npud;
using namespace npud::ascendcl;
using client::Stream;
using client::StreamEvent;

struct Context : client::ApiObject {
  static constexpr client::HandleKind kKind{"context", Code::kUnknownHandle, "destroyed"};

  std::shared_ptr<Stream> stream;
  bool is_default = false;
};

struct NamedStream : client::ApiObject {
  static constexpr client::HandleKind kKind{"stream", Code::kUnknownHandle, "destroyed"};

  std::shared_ptr<Stream> stream;
};

class Event : public client::ApiObject {
 public:
  static constexpr client::HandleKind kKind{"event", Code::kUnknownHandle, "destroyed"};

  void Set(std::shared_ptr<const StreamEvent> mark) {
    const Lock lock(mutex_);
    mark_.swap(mark);
  }

  // Returns null if the event has not been recorded, or has been reset.
  std::shared_ptr<const StreamEvent> mark() const {
    const Lock lock(mutex_);
    return mark_;
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const StreamEvent> mark_ NPUD_GUARDED_BY(mutex_);
};

struct Contexts : client::ApiObject {
  static constexpr client::HandleKind kKind{"contexts"};

  Mutex mutex;
  std::map<int32_t, Handle> defaults NPUD_GUARDED_BY(mutex);
  Handle latest NPUD_GUARDED_BY(mutex){};  // This is the last one that any thread made current.
};

// This is the thread's current context. aclFinalize() invalidates it by advancing
// `init_generation`.
thread_local struct {
  Handle context{};
  uint64_t init_generation = 0;
} current;
std::atomic<uint64_t> init_generation = 1;

void MakeCurrent(Handle context) {
  const auto contexts = Acl().State<Contexts>();
  const Lock lock(contexts->mutex);
  current = {contexts->latest = context, init_generation};
}

Handle CurrentContext() {
  if (current.init_generation == init_generation) return current.context;
  const auto contexts = Acl().State<Contexts>();
  const Lock lock(contexts->mutex);
  if (contexts->latest == Handle{})
    throw Error(Code::kUnknownDevice, "no device is set; call aclrtSetDevice first");
  return contexts->latest;
}

uint32_t ToDeviceId(int32_t device) {
  if (device < 0) throw Error(Code::kUnknownDevice, "there is no device {}", device);
  Acl().Connect()->device(static_cast<uint32_t>(device));
  return static_cast<uint32_t>(device);
}

Handle NewContext(int32_t device, bool is_default) {
  return Acl().Register(std::make_shared<Context>(
      Context{{}, Core::Get().streams().Create(ToDeviceId(device)), is_default}));
}

// Waits for every stream of `device`, or of all devices, and only then throws the first error.
void SynchronizeAll(std::optional<uint32_t> device) {
  std::vector<std::shared_ptr<Stream>> streams = Core::Get().streams().all();
  std::erase_if(
      streams, [&](auto& stream) { return stream->device() != device.value_or(stream->device()); });
  for (const auto& stream : streams) stream->Collect(kNever);
  for (const auto& stream : streams) Core::Get().streams().Synchronize(*stream);
}

std::shared_ptr<client::Task> Marker() { return Acl().TaskOf(v1::CreateTaskRequest::kCopy); }
std::shared_ptr<Event> FindEvent(aclrtEvent event) { return Acl().Find<Event>(ToHandle(event)); }

bool Reached(const StreamEvent& mark) {
  if (!mark.reached) Core::Get().streams().CollectEnded();
  return mark.reached;
}

int32_t CreateStream(const char* function, aclrtStream* stream) {
  return Guarded(function, [&] {
    *Required(stream, "stream") = nullptr;
    *stream = ToPointer(Acl().Register(std::make_shared<NamedStream>(
        NamedStream{{}, Core::Get().streams().Create(CurrentDevice())})));
  });
}

int32_t CreateEvent(const char* function, aclrtEvent* event) {
  return Guarded(function, [&] {
    *Required(event, "event") = nullptr;
    *event = ToPointer(Acl().Register(std::make_shared<Event>()));
  });
}

}  // namespace

uint32_t npud::ascendcl::CurrentDevice() { return FindStream(nullptr)->device(); }

std::shared_ptr<Stream> npud::ascendcl::FindStream(aclrtStream stream) {
  return stream != nullptr ? Acl().Find<NamedStream>(ToHandle(stream))->stream
                           : Acl().Find<Context>(CurrentContext())->stream;
}

aclError aclInit(const char* config) {
  bool repeated = false;  // Programs expect this error, so it is not printed.
  const int32_t code = Guarded(__func__, [&] {
    static auto& mutex = *new Mutex;
    const Lock lock(mutex);
    repeated = Acl().open();
    if (repeated) return;
    if (config != nullptr && *config != '\0') MapFile(config);
    Acl().Init();
  });
  return repeated ? ACL_ERROR_REPEAT_INITIALIZE : code;
}

aclError aclFinalize() {
  return Guarded(__func__, [] {
    if (init_generation > 1 && !Acl().open())
      throw VendorError(ACL_ERROR_REPEAT_FINALIZE, "aclFinalize has been called already");
    Acl().CheckInitialised();
    for (const auto& stream : Core::Get().streams().all()) stream->Collect(kNever);
    ++init_generation;
    Core::Get().device_memory().FreeAll();
    Acl().Exit();
  });
}

const char* aclGetRecentErrMsg() { return client::TakeLastError(); }
const char* aclrtGetSocName() { return "npud"; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return Guarded(__func__, [&] {
    *Required(count, "count") = 0;
    *count = Core::Get().Connect()->device_count();
  });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
  return Guarded(__func__, [&] { *Required(mode, "mode") = ACL_HOST; });
}

aclError aclrtSetDevice(int32_t device) {
  return Guarded(__func__, [&] {
    const auto contexts = Acl().State<Contexts>();
    Handle context{};
    {
      const Lock lock(contexts->mutex);
      if (!contexts->defaults.contains(device))
        contexts->defaults.emplace(device, NewContext(device, /*is_default=*/true));
      context = contexts->defaults[device];
    }
    MakeCurrent(context);
  });
}

aclError aclrtGetDevice(int32_t* device) {
  return Guarded(__func__,
                 [&] { *Required(device, "device") = static_cast<int32_t>(CurrentDevice()); });
}

aclError aclrtResetDevice(int32_t device) {
  return Guarded(__func__, [&] { SynchronizeAll(ToDeviceId(device)); });
}

aclError aclrtSynchronizeDevice() {
  return Guarded(__func__, [] { SynchronizeAll(CurrentDevice()); });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return Guarded(__func__, [&] {
    *Required(context, "context") = nullptr;
    const Handle made = NewContext(device, /*is_default=*/false);
    MakeCurrent(made);
    *context = ToPointer(made);
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return Guarded(__func__, [&] {
    const Handle handle = ToHandle(context);
    if (Acl().Find<Context>(handle)->is_default)
      throw Error(Code::kInvalidArgument, "a device's default context cannot be destroyed");
    const std::shared_ptr<Stream> stream = Acl().Release<Context>(handle)->stream;
    if (current.context == handle) current = {};
    {
      const auto contexts = Acl().State<Contexts>();
      const Lock lock(contexts->mutex);
      const auto fallback = contexts->defaults.find(static_cast<int32_t>(stream->device()));
      if (contexts->latest == handle)
        contexts->latest = fallback != contexts->defaults.end() ? fallback->second : Handle{};
    }
    Core::Get().streams().Synchronize(*stream);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Guarded(__func__, [&] {
    Acl().Find<Context>(ToHandle(context));
    MakeCurrent(ToHandle(context));
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Guarded(__func__, [&] { *Required(context, "context") = ToPointer(CurrentContext()); });
}

aclError aclrtCreateStream(aclrtStream* stream) { return CreateStream(__func__, stream); }

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/,
                                     uint32_t /*flags*/) {
  return CreateStream(__func__, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return Guarded(__func__, [&] {
    Core::Get().streams().Synchronize(*Acl().Release<NamedStream>(ToHandle(stream))->stream);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return Guarded(__func__, [&] { Core::Get().streams().Synchronize(*FindStream(stream)); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  return Guarded(__func__, [&] {
    const Time end =
        milliseconds < 0 ? kNever : Clock::now() + std::chrono::milliseconds(milliseconds);
    Core::Get().streams().Synchronize(*FindStream(stream), end);
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) { return CreateEvent(__func__, event); }
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t /*flag*/) {
  return CreateEvent(__func__, event);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return Guarded(__func__, [&] { Acl().Release<Event>(ToHandle(event)); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return Guarded(__func__, [&] { FindEvent(event)->Set(FindStream(stream)->Record(*Marker())); });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return Guarded(__func__, [&] {
    FindStream(stream);
    FindEvent(event)->Set(nullptr);
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return Guarded(__func__, [&] {
    const std::shared_ptr<Stream> waiting = FindStream(stream);
    if (const auto mark = FindEvent(event)->mark()) waiting->WaitFor(*Marker(), *mark);
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return Guarded(__func__, [&] {
    const auto mark = FindEvent(event)->mark();
    if (const auto stream = mark ? mark->stream.lock() : nullptr)
      Core::Get().streams().Synchronize(*stream, kNever, mark->place.position);
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return Guarded(__func__, [&] {
    const auto mark = FindEvent(event)->mark();
    *Required(status, "status") = !mark || Reached(*mark) ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                                          : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return Guarded(__func__, [&] {
    const auto time_of = [](aclrtEvent event) {
      const auto mark = FindEvent(event)->mark();
      if (!mark || !Reached(*mark) || !mark->time)
        throw Error(Code::kInvalidArgument, "both events must be recorded and complete");
      return *mark->time;
    };
    *Required(milliseconds, "the place for the time") =
        std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}
