#include "server/grpc/rpc.h"

#include <grpc/grpc_security_constants.h>

#include <format>

#include "server/api/error_statuses.h"

namespace npud {
namespace {

// A call that waits for a job checks this often whether its caller has left.
constexpr Duration kPollInterval = std::chrono::milliseconds(10);

std::string_view View(const grpc::string_ref& text) { return {text.data(), text.size()}; }

}  // namespace

StallWatch::StallWatch()
    : thread_([this](const std::stop_token& stop) {
        const Lock lock(mutex_);
        while (!sleep_.wait_for(mutex_, stop, std::chrono::seconds(1),
                                [&] { return stop.stop_requested(); })) {
          for (Watched& call : watched_) {
            if (Clock::now() < call.end) continue;
            call.end = kNever;
            const std::string why = std::format(
                "the caller stalled for more than {} s (request-timeout)", call.limit.count());
            grpc_call_cancel_with_status(call.context->c_call(), GRPC_STATUS_DEADLINE_EXCEEDED,
                                         why.c_str(), nullptr);
          }
        }
      }) {}

StallWatch::Watching StallWatch::Watch(grpc::ServerContext& context, std::chrono::seconds limit) {
  const Lock lock(mutex_);
  const auto place = watched_.insert(watched_.end(), {&context, limit, Clock::now() + limit});
  return Watching([this, place] {
    const Lock again(mutex_);
    watched_.erase(place);
  });
}

std::string Authenticate(Credentials& credentials,
                         const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                         const grpc::AuthContext* context) {
  if (metadata.contains("origin"))
    throw Error(Code::kForbidden, "web pages may not call this daemon");
  const auto header = metadata.find("authorization");
  std::string chain;
  if (context != nullptr && credentials.takes_certificates()) {
    for (const char* property :
         {GRPC_X509_PEM_CERT_PROPERTY_NAME, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
      for (const grpc::string_ref& pem : context->FindPropertyValues(property)) chain += View(pem);
    }
  }
  return credentials.Authenticate(header != metadata.end() ? View(header->second) : "", chain);
}

grpc::Status ToStatus(const std::exception& exception) {
  return {static_cast<grpc::StatusCode>(StatusesOf(CodeOf(exception)).grpc),
          Printable(exception.what())};
}

std::shared_ptr<Client> Rpc::client() const {
  const auto token = context.client_metadata().find("npud-token");
  return token == context.client_metadata().end() ? caller.SharedClient()
                                                  : caller.Attached(View(token->second));
}

bool Rpc::Await(const JobFuture& future) const {
  while (!future.WaitFor(kPollInterval)) {
    if (context.IsCancelled()) return false;
  }
  return true;
}

std::vector<Tensor> Rpc::Run(const std::shared_ptr<Job>& job) const {
  const auto now = std::chrono::system_clock::now();
  if (const auto deadline = context.deadline(); deadline < now + std::chrono::years(1)) {
    job->deadline = std::min(job->deadline, Clock::now() + (deadline - now));
  }
  const auto future = std::make_shared<JobFuture>();
  job->done = [future](Outcome outcome) { future->Finish(std::move(outcome)); };
  // This thread cannot look for itself while it runs the job.
  job->caller_has_left = [this] { return context.IsCancelled(); };
  Scheduler& scheduler = services.runtime.scheduler();
  scheduler.RunOrSubmit(job);
  if (!Await(*future)) {
    scheduler.Cancel(*job);
    throw Error(Code::kCancelled, "the caller has left");
  }
  return future->Collect();
}

grpc::Status RpcHandler::Serve(grpc::ServerContext& context,
                               const std::function<void(const Rpc&)>& serve) try {
  Peer peer = peer_;
  if (!peer.local() && !peer.probe) {
    Credentials& credentials = services_.credentials;
    peer.name =
        Authenticate(credentials, context.client_metadata(),
                     credentials.takes_certificates() ? context.auth_context().get() : nullptr);
  }
  const std::shared_ptr<CallerState> caller = services_.callers.Of(peer);
  const CallerState::OpenRequest counted = caller->CountCall();
  serve({services_, *caller, context});
  return grpc::Status::OK;
} catch (const std::exception& exception) {
  return ToStatus(exception);
}

StallWatch::Watching RpcHandler::Watch(const Rpc& rpc, bool is_upload) {
  return stalls_.Watch(rpc.context, services_.config.TimeToSend(is_upload));
}

Error RpcHandler::UnreadableRequest() const {
  return Error(Code::kInvalidArgument,
               "the request is missing, malformed, or larger than the max-request-size of {} bytes",
               services_.config.max_request_size);
}

}  // namespace npud
