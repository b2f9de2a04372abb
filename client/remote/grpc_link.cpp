// Implements libnpud_remote.so, which carries session.proto's stream on gRPC's C API. That API lets
// the program's own threads send and receive with a timeout, so no message waits for another thread
// to wake.

#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include <mutex>

#include "client/core/transport/link.h"
#include "client/remote/credentials.h"
#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/base/sha256.h"
#include "proto/network.h"

namespace npud::remote {
namespace {

constexpr Duration kConnectTime = std::chrono::seconds(10);

gpr_timespec ToTimespec(Time time) {
  if (time == kNever) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  const auto left = std::chrono::nanoseconds(time - Clock::now()).count();
  if (left <= 0) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(left, GPR_TIMESPAN));
}

std::string_view View(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

grpc_channel* OpenChannel(const std::string& address, const Credentials& credentials) {
  // Nothing leaves this machine unencrypted, or for a daemon that has not proved its name.
  const bool plain = IsLoopback(SplitAddress(address).host) && credentials.authority.empty() &&
                     credentials.certificate.empty();
  grpc_ssl_pem_key_cert_pair own{credentials.key.c_str(), credentials.certificate.c_str()};
  grpc_channel_credentials* security =
      plain ? grpc_insecure_credentials_create()
            : grpc_ssl_credentials_create_ex(
                  credentials.authority.empty() ? nullptr : credentials.authority.c_str(),
                  credentials.certificate.empty() ? nullptr : &own, nullptr, nullptr);
  std::vector<std::pair<const char*, int>> settings = {
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1},
      {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
      {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
      {GRPC_ARG_ENABLE_RETRIES, 0},
      {GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1}};
  settings.insert(settings.end(), network::kSettings.begin(), network::kSettings.end());
  std::vector<grpc_arg> arguments;
  arguments.reserve(settings.size());
  for (const auto& [name, value] : settings)
    arguments.push_back({GRPC_ARG_INTEGER, const_cast<char*>(name), {.integer = value}});
  const grpc_channel_args all{arguments.size(), arguments.data()};
  grpc_channel* channel = grpc_channel_create(("dns:///" + address).c_str(), security, &all);
  grpc_channel_credentials_release(security);
  return channel;
}

class GrpcLink : public client::Link {
 public:
  explicit GrpcLink(std::string address)
      : address_(std::move(address)),
        credentials_(ReadCredentials()),
        authorization_("Bearer " + credentials_.token),
        channel_(OpenChannel(address_, credentials_)),
        queue_(grpc_completion_queue_create_for_pluck(nullptr)),
        call_(grpc_channel_create_call(
            channel_, nullptr, GRPC_PROPAGATE_DEFAULTS, queue_,
            grpc_slice_from_static_string("/npud.v1.session.Session/Converse"), nullptr,
            gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr)) {
    grpc_op result{GRPC_OP_RECV_STATUS_ON_CLIENT};
    result.data.recv_status_on_client = {&trailers_, &status_, &details_, nullptr};
    Begin(ending_, result);
    Begin(greeting_,
          {GRPC_OP_RECV_INITIAL_METADATA, 0, nullptr, {.recv_initial_metadata = {&headers_}}});
  }

  ~GrpcLink() override {
    grpc_call_cancel(call_, nullptr);
    for (Step* step : {&sending_, &receiving_, &greeting_, &ending_}) Finish(*step, kNever);
    grpc_byte_buffer_destroy(received_);
    grpc_metadata_array_destroy(&headers_);
    grpc_metadata_array_destroy(&trailers_);
    grpc_slice_unref(details_);
    grpc_call_unref(call_);
    grpc_completion_queue_destroy(queue_);
    grpc_channel_destroy(channel_);
  }

  void Connect() {
    header_ = {grpc_slice_from_static_string("authorization"),
               grpc_slice_from_static_string(authorization_.c_str())};
    Begin(sending_, {GRPC_OP_SEND_INITIAL_METADATA,
                     0,
                     nullptr,
                     {.send_initial_metadata = {credentials_.token.empty() ? 0U : 1U, &header_}}});
    if (!Finish(sending_, Clock::now() + kConnectTime))
      throw Error(Code::kUnavailable, "timed out");
    if (!sending_.succeeded) throw Result();
  }

  void Send(std::string bytes, std::vector<int>) override {
    auto* owned = new std::string(std::move(bytes));
    grpc_slice slice = grpc_slice_new_with_user_data(
        owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
        owned);
    grpc_byte_buffer* buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    Begin(sending_, {GRPC_OP_SEND_MESSAGE, 0, nullptr, {.send_message = {buffer}}});
    Finish(sending_, kNever);
    grpc_byte_buffer_destroy(buffer);
    if (!sending_.succeeded) throw Result();
  }

  std::optional<Frame> Receive(Time end) override {
    if (!receiving_.open)
      Begin(receiving_, {GRPC_OP_RECV_MESSAGE, 0, nullptr, {.recv_message = {&received_}}});
    if (!Finish(receiving_, end)) return {};
    if (received_ == nullptr) throw Result();
    Frame frame;
    frame.bytes.reserve(grpc_byte_buffer_length(received_));
    grpc_byte_buffer_reader reader;
    grpc_byte_buffer_reader_init(&reader, received_);
    for (grpc_slice* slice = nullptr; grpc_byte_buffer_reader_peek(&reader, &slice) != 0;)
      frame.bytes += View(*slice);
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(std::exchange(received_, nullptr));
    return frame;
  }

  bool alive() override {
    const Lock lock(mutex_);
    return !Finish(ending_, Time{});
  }

  void Shutdown() override { grpc_call_cancel(call_, nullptr); }

 private:
  // Tracks one operation of the call. Its address is its tag in the completion queue.
  struct Step {
    bool open = false;
    bool succeeded = false;
  };

  void Begin(Step& step, const grpc_op& operation) {
    step = {grpc_call_start_batch(call_, &operation, 1, &step, nullptr) == GRPC_CALL_OK};
  }

  // Waits for the operation, and returns false if it is still open at `end`.
  bool Finish(Step& step, Time end) {
    if (!step.open) return true;
    const grpc_event event = grpc_completion_queue_pluck(queue_, &step, ToTimespec(end), nullptr);
    if (event.type != GRPC_OP_COMPLETE) return false;
    step = {false, event.success != 0};
    return true;
  }

  // Returns the error that says why the stream has ended.
  Error Result() {
    const Lock lock(mutex_);
    if (!Finish(ending_, Clock::now() + std::chrono::seconds(1)))
      return Error(Code::kUnavailable, "the connection was closed");
    const std::string_view details = View(details_);
    if (status_ == GRPC_STATUS_UNAUTHENTICATED) {
      return Error(Code::kUnauthenticated, "the daemon at {} says: {}; see NPUD_CREDENTIALS",
                   address_, Printable(details));
    }
    if (status_ == GRPC_STATUS_RESOURCE_EXHAUSTED) return Error(Code::kLimit, Printable(details));
    const bool unverified =
        details.contains("certificate verify failed") || details.contains("Peer name");
    if (unverified) {
      return Error(
          Code::kUnauthenticated,
          "the certificate of the daemon at {} is not trusted: {}; see ca.pem in NPUD_CREDENTIALS",
          address_, CertificateErrorOf(address_, credentials_));
    }
    const bool mismatched =
        details.contains("wrong version number") || details.contains("Socket closed");
    return Error(Code::kUnavailable, "{}{}", Printable(details),
                 mismatched ? "; do both sides use TLS? See NPUD_CREDENTIALS" : "");
  }

  const std::string address_;
  const Credentials credentials_;
  const std::string authorization_;
  grpc_channel* const channel_;
  grpc_completion_queue* const queue_;
  grpc_call* const call_;

  Step sending_;
  grpc_metadata header_{};
  Step greeting_;
  grpc_metadata_array headers_{};
  Step receiving_;
  grpc_byte_buffer* received_ = nullptr;

  Mutex mutex_;  // This guards the members below.
  Step ending_;
  grpc_metadata_array trailers_{};
  grpc_status_code status_ = GRPC_STATUS_UNKNOWN;
  grpc_slice details_ = grpc_empty_slice();
};

std::unique_ptr<client::Link> Open(const std::string& address) {
  static std::once_flag once;
  std::call_once(once, grpc_init);
  auto link = std::make_unique<GrpcLink>(address);
  link->Connect();
  return link;
}

}  // namespace
}  // namespace npud::remote

extern "C" __attribute__((visibility("default")))
const npud::client::RemoteModule npud_remote_module = {npud::remote::Open, npud::Sha256};
