#include "server/session/session.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/base/checks.h"
#include "server/api/handlers.h"
#include "server/monitoring/monitoring.h"

namespace npud {
namespace {

using Reply = Session::Reply;

constexpr size_t kMaxUnanswered = size_t{2} * kMaxOpenJobs;

Reply Failure(const std::exception& exception) {
  Reply reply;
  reply.response.set_error(static_cast<uint32_t>(CodeOf(exception)));
  reply.response.set_message(Printable(exception.what()));
  return reply;
}

// Any other kind of file could stall a read, or shrink under it.
Mapping MapSealed(const std::vector<Descriptor>& descriptors) {
  const int file = descriptors.empty() ? -1 : descriptors[0].get();
  const int seals = fcntl(file, F_GET_SEALS);
  struct stat facts {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file, &facts) != 0) {
    throw Error(Code::kInvalidArgument, "the model did not arrive in a sealed memory file");
  }
  return facts.st_size == 0 ? Mapping()
                            : Mapping(file, static_cast<size_t>(facts.st_size), PROT_READ);
}

}  // namespace

Session::Session(Services& services, std::shared_ptr<const Identity> identity,
                           uint32_t pid, const LoadBoard* board, Sink sink)
    : services_(services),
      identity_(std::move(identity)),
      pid_(pid),
      board_(board),
      sink_(std::move(sink)) {}

std::optional<Reply> Session::Serve(Request& request, std::vector<Descriptor> descriptors) {
  if (request.has_upload()) {
    Upload(request.upload());
    return {};
  }
  if (request.has_stop_waiting()) {
    StopWaiting(request.stop_waiting());
    return {};
  }
  if (++unanswered_ > kMaxUnanswered)
    throw Error(Code::kLimit, "it sent too many requests at once");
  std::optional<Reply> reply;
  try {
    reply = Dispatch(request, descriptors);
  } catch (const std::exception& exception) {
    reply = Failure(exception);
  }
  if (reply) reply->response.set_id(request.id());
  return reply;
}

void Session::Sent(const Reply& reply) {
  if (!reply.response.has_admitted()) --unanswered_;
}

void Session::Abandon() {
  std::shared_ptr<Client> client;
  {
    const Lock lock(mutex_);
    client = to_abandon_.lock();
  }
  if (client) client->Close();
}

void Session::Close(std::string_view reason) {
  load_waits_.clear();
  on_close_.reset();
  ring_.reset();
  {
    const Lock lock(mutex_);
    sink_.reset();
  }
  if (const auto client = std::exchange(client_, nullptr)) {
    client->Close();
    spdlog::debug("client \"{}\" of {} has gone: {}", client->name(), identity_->name, reason);
  }
}

std::optional<Reply> Session::Dispatch(Request& request,
                                            std::vector<Descriptor>& descriptors) {
  if (request.has_hello() == greeted_)
    throw Error(Code::kInvalidArgument, "a connection starts with one Hello");
  Reply reply;
  v1::session::Response& response = reply.response;
  switch (request.call_case()) {
    case Request::kHello:
      return Greet(request.hello());
    case Request::kAllocate:
    case Request::kMap:
    case Request::kRestore:
      return Share(request, descriptors);
    case Request::kAllocateDevice:
      response.mutable_block()->set_handle(
          Raw(client().Hold(services_.runtime.pool().AllocatePrivate(request.allocate_device(),
                                                                     client().identity()))));
      return reply;
    case Request::kLoadModel:
      return Slowly(request.id(), LoadCall(request.load_model(), descriptors));
    case Request::kListOperators:
      return Slowly(request.id(), [request = request.list_operators()](Client& client, Reply& answer) {
        *answer.response.mutable_operators() = ListOperators(client, request);
      });
    case Request::kListModels:
      return Slowly(request.id(), [this, reload = request.list_models().reload()](Client& client,
                                                                                  Reply& answer) {
        if (reload) ReloadModels(services_.repository, client);
        *answer.response.mutable_models() = ListModels(services_.repository, *identity_);
      });
    case Request::kGetTrace:
      return Slowly(request.id(), [](Client& client, Reply& answer) {
        answer.response.set_trace(GetTrace(client.runtime(), *client.identity()));
      });
    case Request::kWithdrawModel:
      services_.repository.Withdraw(*identity_, request.withdraw_model());
      return reply;
    case Request::kProfile:
      *response.mutable_profile() = Profile(client(), request.profile());
      return reply;
    case Request::kDump:
      *response.mutable_dump() = Dump(client(), request.dump());
      return reply;
    case Request::kForward:
      return Forward(request.id(), *request.mutable_forward());
    case Request::kCreateTask:
      *response.mutable_task() = CreateTask(client(), request.create_task());
      return reply;
    case Request::kRelease:
      client().Release(Handle{request.release().handle()});
      return reply;
    case Request::kQueryLoad:
      *response.mutable_load() =
          ToMessage(services_.runtime.scheduler().load(request.query_load().device()));
      return reply;
    case Request::kWaitForLoad:
      WaitForLoad(request.id(), request.wait_for_load());
      return {};
    case Request::kGetStatus:
      *response.mutable_status() = GetStatus(services_, *identity_);
      return reply;
    default:
      throw Error(Code::kUnsupported, "the daemon does not know this request; upgrade the daemon");
  }
}

Client& Session::client() const {
  if (!client_) throw Error(Code::kInvalidArgument, "an observer may only ask for the status");
  return *client_;
}

Reply Session::Greet(const v1::session::Hello& hello) {
  ring::CheckVersions(hello.version(), ring::kProtocolVersion);
  if (!hello.observer()) services_.runtime.scheduler().CheckAdmitting();
  greeted_ = true;
  Reply reply;
  v1::session::Welcome& welcome = *reply.response.mutable_welcome();
  welcome.set_version(ring::kProtocolVersion);
  welcome.set_run(services_.run);
  welcome.set_max_jobs(services_.config.limits.jobs);
  AddDevices(services_.runtime, *welcome.mutable_devices());
  if (hello.observer()) return reply;

  client_ = services_.runtime.Connect(identity_, hello.name(), pid_);
  on_close_.emplace(client_->closing(), [this] {
    const Lock lock(mutex_);
    if (sink_) sink_->hang_up();
  });
  if (board_ != nullptr) {
    reply.descriptors = ring_.emplace(client_).descriptors();
    reply.descriptors.insert(reply.descriptors.begin(), board_->descriptor());
  }
  spdlog::debug("client \"{}\" of {} has connected", client_->name(), identity_->name);
  const Lock lock(mutex_);
  to_abandon_ = client_;
  return reply;
}

Reply Session::Share(const Request& request, std::vector<Descriptor>& descriptors) {
  if (board_ == nullptr) throw Error(Code::kForbidden, "a remote client has no shared memory");
  Client& holder = client();
  Pool& pool = services_.runtime.pool();
  std::shared_ptr<Block> block;
  if (request.has_map()) {
    block = pool.Find(request.map().address(), request.map().size(), *identity_);
  } else if (request.has_restore()) {
    descriptors.resize(1);
    block = pool.Restore(std::move(descriptors[0]), request.restore().address(),
                         request.restore().size(), holder.identity());
  } else {
    const v1::session::Allocate& request = request.allocate();
    block = pool.Allocate({request.size(), request.alignment(), request.low()}, holder.identity());
  }
  Reply reply{.owner = block};
  if (!request.has_restore()) reply.descriptors = {block->descriptor()};
  v1::session::Block& message = *reply.response.mutable_block();
  message.set_handle(Raw(holder.Hold(block)));
  message.set_address(block->address());
  message.set_size(block->bytes().size());
  return reply;
}

void Session::Upload(const v1::session::Upload& upload) {
  if (upload.first()) upload_.clear();
  if (!client_ || !identity_->rights().may_upload) return;  // LoadModel will say so
  // One part too many is enough for it to refuse the size.
  if (upload_.size() <= std::min<uint64_t>(services_.config.limits.model_size, kMaxModelBytes))
    upload_ += upload.part();
}

Session::SlowCall Session::LoadCall(const v1::session::LoadModel& request,
                                              const std::vector<Descriptor>& descriptors) {
  ModelRepository::LoadRequest source{{}, request.sha256(), request.name(), request.fingerprint()};
  std::shared_ptr<const void> owner;
  if (const v1::Tensor& place = request.bytes(); place.block() != 0) {
    const auto block = client().Find<Block>(Handle{place.block()});
    source.bytes = block->Slice(place.offset(), place.size());
    owner = block;
  } else if (source.sha256.empty() && source.fingerprint.empty()) {
    ModelRepository::CheckMayUpload(*identity_);
    if (board_ != nullptr) {
      const auto mapping = std::make_shared<Mapping>(MapSealed(descriptors));
      source.bytes = mapping->bytes();
      owner = mapping;
    } else {
      const auto uploaded = std::make_shared<std::string>(std::exchange(upload_, {}));
      source.bytes = std::as_bytes(std::span(*uploaded));
      owner = uploaded;
    }
  }
  return [this, source, owner](Client& client, Reply& reply) {
    *reply.response.mutable_model() = LoadModel(services_.repository, client, source);
    if (board_ == nullptr || (source.bytes.empty() && source.fingerprint.empty())) return;
    const auto model = client.Find<const Model>(Handle{reply.response.model().model()});
    const ModelSource::Kept kept =
        model->source.Keep(services_.config.state_dir, source.bytes, model->sha256);
    if (kept.file < 0) return;
    services_.repository.AddFingerprint(*identity_, kept.fingerprint, model);
    reply.descriptors = {kept.file};
    reply.owner = model;
  };
}

std::optional<Reply> Session::Forward(uint64_t id, v1::session::Forward& forward) {
  using Form = v1::session::Forward;
  Scheduler& scheduler = services_.runtime.scheduler();
  const std::shared_ptr<Job> job = MakeJob(client(), *forward.mutable_job());
  job->done = [self = shared_from_this(), id, &scheduler, device = job->device,
               charge = std::move(job->charge)](Outcome outcome) mutable {
    Reply reply = outcome.error ? Failure(*outcome.error) : Reply{};
    v1::session::Finished& finished = *reply.response.mutable_finished();
    AddTensors(std::move(outcome.results), *finished.mutable_outputs());
    finished.set_room(scheduler.load(device).room());
    finished.set_time_ns(std::chrono::nanoseconds(outcome.finished.time_since_epoch()).count());
    finished.set_queued_seconds(static_cast<float>(Seconds(outcome.queue_time)));
    finished.set_run_seconds(static_cast<float>(Seconds(outcome.run_time)));
    reply.owner = std::move(charge);
    self->Send(id, std::move(reply));
  };
  if (board_ != nullptr) {
    scheduler.Submit(job);  // this thread serves other clients too
  } else {
    scheduler.RunOrSubmit(job, forward.caller() == Form::WAITS_ALONE ? Scheduler::kWorthRunningHere
                                                                     : Duration::zero());
  }
  if (forward.caller() != Form::AWAITS_ADMISSION) return {};
  Reply reply;
  reply.response.mutable_admitted()->set_room(scheduler.load(job->device).room());
  return reply;
}

void Session::WaitForLoad(uint64_t id, const v1::session::WaitForLoad& request) {
  Scheduler& scheduler = services_.runtime.scheduler();
  scheduler.CheckDevice(request.device());
  std::erase_if(load_waits_, [](const auto& wait) { return wait.second.answered->load(); });
  const auto answered = std::make_shared<std::atomic<bool>>();
  load_waits_[id] = {
      answered, scheduler.Watch([this, id, request, answered](size_t device, const Load& load) {
        if (device == request.device() && load.rate() < request.below_rate() && !answered->exchange(true))
          Send(id, {});
      })};
}

void Session::StopWaiting(uint64_t id) {
  const auto wait = load_waits_.extract(id);
  if (wait && !wait.mapped().answered->exchange(true)) {
    Send(id,
         Failure(Error(Code::kDeadline, "the load did not fall far enough within the timeout")));
  }
}

// A client's slow calls take turns, so that it occupies one of the daemon's threads at most.
std::nullopt_t Session::Slowly(uint64_t id, SlowCall call) {
  client();
  const Lock lock(mutex_);
  slow_calls_.emplace_back(id, std::move(call));
  if (slow_calls_.size() == 1)
    services_.post_blocking([self = shared_from_this(), client = client_] { self->DoSlowCalls(*client); });
  return std::nullopt;
}

void Session::DoSlowCalls(Client& client) {
  for (bool more = true; more;) {
    std::pair<uint64_t, SlowCall> next;
    {
      const Lock lock(mutex_);
      next = std::move(slow_calls_.front());
    }
    Reply reply;
    try {
      if (!client.closed()) std::exchange(next.second, {})(client, reply);
    } catch (const std::exception& exception) {
      reply = Failure(exception);
    }
    if (!client.closed()) Send(next.first, std::move(reply));
    const Lock lock(mutex_);
    slow_calls_.pop_front();
    more = !slow_calls_.empty();
  }
}

void Session::Send(uint64_t id, Reply reply) {
  reply.response.set_id(id);
  const Lock lock(mutex_);
  if (sink_) sink_->send(std::move(reply));
}

}  // namespace npud
