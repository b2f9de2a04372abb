#include "client/core/transport/connection.h"

#include <strings.h>
#include <sys/mman.h>

#include "proto/base/job_checks.h"

namespace npud::client {
namespace {

Priority PriorityFromEnvironment() {
  const char* value = std::getenv("NPUD_PRIORITY");
  if (value == nullptr || *value == '\0' || strcasecmp(value, "normal") == 0)
    return Priority::kNormal;
  if (strcasecmp(value, "high") == 0) return Priority::kHigh;
  throw Error(Code::kInvalidArgument, "NPUD_PRIORITY is \"{}\"; set it to high or normal",
              Printable(value));
}

}  // namespace

Connection::Connection()
    : default_priority_(PriorityFromEnvironment()), channel_(/*observer=*/false) {
  if (remote()) return;
  Reply& welcome = channel_.welcome();
  load_board_ = Mapping(welcome.descriptor(0).get(), sizeof(ring::LoadBoard), PROT_READ);
  ring_.emplace(channel_, max_jobs(), welcome.descriptor(1),
                PerPriority<Descriptor>{
                    {std::move(welcome.descriptor(2)), std::move(welcome.descriptor(3))}});
  welcome.descriptors.clear();
}

uint32_t Connection::device_count() const {
  return channel_.welcome().response.welcome().devices_size();
}

const v1::Device& Connection::device(uint32_t id) const {
  CheckDevice(id, device_count());
  return channel_.welcome().response.welcome().devices(static_cast<int>(id));
}

Load Connection::load(uint32_t id) {
  const uint32_t depth = device(id).load().depth();
  if (remote()) {
    Channel::Request request;
    request.mutable_query_load()->set_device(id);
    const v1::DeviceLoad load = channel_.Call(std::move(request)).response.load();
    return {depth, load.waiting(), load.unfinished()};
  }
  const auto counts = load_board_.As<const ring::LoadBoard>().devices[id].counts.load();
  return {depth, counts.waiting, counts.unfinished};
}

void Connection::WaitForLoad(uint32_t id, float below_rate, Time end) {
  if (!remote() && load(id).rate() < below_rate) return;
  Channel::Request request;
  request.mutable_wait_for_load()->set_device(id);
  request.mutable_wait_for_load()->set_below_rate(below_rate);
  const uint64_t call = channel_.Post(request);
  if (!channel_.Await(call, end)) {
    request.set_stop_waiting(call);
    channel_.SendOneWay(request);
  }
  channel_.Take(call);
}

Reply Connection::Upload(std::span<const std::byte> model, const std::string& name) {
  Channel::Request request;
  request.mutable_load_model()->set_name(name);
  if (!remote()) {
    const Descriptor file = CreateMemoryFile("npud-model", model.size());
    WriteAll(file.get(), model, "copy the model");
    return channel_.Call(std::move(request), {file.get()});
  }
  Channel::Request by_hash = request;
  by_hash.mutable_load_model()->set_sha256(Remote().sha256(model));
  const Lock lock(uploading_);
  Result<Reply> known = channel_.TryCall(std::move(by_hash));
  if (known || known.error().code() != Code::kUnknownModel) return ValueOrThrow(std::move(known));
  // The model is sent in parts, so that other threads' jobs can go in between.
  constexpr size_t kPartBytes = 256U << 10U;
  Channel::Request part;
  for (size_t sent = 0; sent < model.size(); sent += kPartBytes) {
    part.mutable_upload()->set_first(sent == 0);
    part.mutable_upload()->set_part(&model[sent], std::min(kPartBytes, model.size() - sent));
    channel_.SendOneWay(part);
  }
  return channel_.Call(std::move(request));
}

DaemonHandle::~DaemonHandle() {
  if (!connection_ || handle_ == 0) return;
  try {
    v1::session::Request request;
    request.mutable_release()->set_handle(handle_);
    connection_->channel().Call(std::move(request));
  } catch (const std::exception&) {
    // The daemon has gone, and the resource with it.
  }
}

}  // namespace npud::client
