#include "server/session/session.h"

#include <spdlog/spdlog.h>

#include "server/api/forward.h"
#include "server/api/handlers.h"
#include "server/monitoring/monitoring.h"
#include "server/session/shared_blocks.h"

namespace npud {
namespace {

using Reply = SessionReply;

constexpr size_t kMaxUnanswered = size_t{2} * kMaxOpenJobs;

}  // namespace

Session::Session(Services& services, std::shared_ptr<const Identity> identity, uint32_t pid,
                 const LoadBoard* board, Sink sink)
    : services_(services),
      identity_(std::move(identity)),
      pid_(pid),
      board_(board),
      uploads_(services, /*local=*/board != nullptr),
      load_waiters_(services.runtime.scheduler(),
                    [this](uint64_t id, Reply reply) { Send(id, std::move(reply)); }),
      blocking_calls_(services.post_blocking),
      sink_(std::move(sink)) {}

std::optional<Reply> Session::Serve(Request& request, std::vector<Descriptor> descriptors) {
  if (request.has_upload()) {
    if (client_) uploads_.Append(request.upload(), *identity_);
    return {};
  }
  if (request.has_stop_waiting()) {
    load_waiters_.Cancel(request.stop_waiting());
    return {};
  }
  if (++unanswered_ > kMaxUnanswered)
    throw Error(Code::kLimit, "it sent too many requests at once");
  std::optional<Reply> reply;
  try {
    reply = Dispatch(request, descriptors);
  } catch (const std::exception& exception) {
    reply = Reply::Failure(exception);
  }
  if (reply) reply->response.set_id(request.id());
  return reply;
}

void Session::Sent(const Reply& reply) {
  if (!reply.response.has_admitted()) --unanswered_;
}

void Session::CancelWork() {
  std::shared_ptr<Client> client;
  {
    const Lock lock(mutex_);
    client = client_to_cancel_.lock();
  }
  if (client) client->Close();
}

void Session::Close(std::string_view reason) {
  load_waiters_.Clear();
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

std::optional<Reply> Session::Dispatch(Request& request, std::vector<Descriptor>& descriptors) {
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
      if (board_ == nullptr) throw Error(Code::kForbidden, "a remote client has no shared memory");
      return ShareBlock(client(), request, descriptors);
    case Request::kAllocateDevice:
      response.mutable_block()->set_handle(
          Raw(client().Hold(services_.runtime.pool().AllocatePrivate(request.allocate_device(),
                                                                     client().identity()))));
      return reply;
    case Request::kLoadModel:
      return ReplyLater(request.id(), uploads_.Load(client(), request.load_model(), descriptors));
    case Request::kListOperators:
      return ReplyLater(request.id(),
                        [query = request.list_operators()](Client& client, Reply& answer) {
                          *answer.response.mutable_operators() = ListOperators(client, query);
                        });
    case Request::kListModels:
      return ReplyLater(request.id(), [this, reload = request.list_models().reload()](
                                          Client& client, Reply& answer) {
        if (reload) ReloadModels(services_.repository, client);
        *answer.response.mutable_models() = ListModels(services_.repository, *identity_);
      });
    case Request::kGetTrace:
      return ReplyLater(request.id(), [](Client& client, Reply& answer) {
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
      load_waiters_.Add(request.id(), request.wait_for_load());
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
  client_to_cancel_ = client_;
  return reply;
}

std::optional<Reply> Session::Forward(uint64_t id, v1::session::Forward& forward) {
  using Form = v1::session::Forward;
  Scheduler& scheduler = services_.runtime.scheduler();
  const std::shared_ptr<Job> job = MakeJob(client(), *forward.mutable_job());
  job->done = [self = shared_from_this(), id, &scheduler, device = job->device,
               charge = std::move(job->charge)](Outcome outcome) mutable {
    Reply reply = outcome.error ? Reply::Failure(*outcome.error) : Reply{};
    v1::session::Finished& finished = *reply.response.mutable_finished();
    AddTensors(std::move(outcome.results), *finished.mutable_outputs());
    finished.set_room(scheduler.load(device).room());
    finished.set_time_ns(std::chrono::nanoseconds(outcome.finished.time_since_epoch()).count());
    finished.set_queued_seconds(static_cast<float>(Seconds(outcome.queue_time)));
    finished.set_run_seconds(static_cast<float>(Seconds(outcome.run_time)));
    reply.held = std::move(charge);
    self->Send(id, std::move(reply));
  };
  if (board_ != nullptr) {
    // The job must not run here, since this thread serves other clients too.
    scheduler.Submit(job);
  } else {
    scheduler.RunOrSubmit(job, forward.caller() == Form::WAITS_ALONE ? Scheduler::kWorthRunningHere
                                                                     : Duration::zero());
  }
  if (forward.caller() != Form::AWAITS_ADMISSION) return {};
  Reply reply;
  reply.response.mutable_admitted()->set_room(scheduler.load(job->device).room());
  return reply;
}

// A client's blocking calls take turns, so that it occupies at most one of the daemon's threads.
std::nullopt_t Session::ReplyLater(uint64_t id, BlockingCall call) {
  client();
  blocking_calls_.Post(
      [self = shared_from_this(), client = client_, id, call = std::move(call)] mutable {
        if (client->closed()) return;
        Reply reply;
        try {
          std::exchange(call, {})(*client, reply);
        } catch (const std::exception& exception) {
          reply = Reply::Failure(exception);
        }
        if (!client->closed()) self->Send(id, std::move(reply));
      });
  return std::nullopt;
}

void Session::Send(uint64_t id, Reply reply) {
  reply.response.set_id(id);
  const Lock lock(mutex_);
  if (sink_) sink_->send(std::move(reply));
}

}  // namespace npud
