#include "runtime/devices/worker_executable.h"

namespace npud {
namespace {

using Use = WorkerSource::Use;

// A model keeps crashing if it does so this often, each time within this long of the last.
constexpr int kRepeatedCrashes = 3;
constexpr std::chrono::seconds kCrashWindow(10);

}  // namespace

// Works as WorkerSource::WithWorker(), and keeps a model that crashes from doing so without pause.
template <typename Call>
auto WorkerExecutable::Guarded(const Lease& lease, Use use, const Call& call) {
  if (shared_) RefuseIfCrashing(lease.domain);
  try {
    return workers_->WithWorker(lease, use, call);
  } catch (const WorkerLost& lost) {
    if (RecordCrash(lease.domain)) throw RepeatedCrash(lost.code(), lost.what());
    throw;
  } catch (const Error& error) {
    if (error.code() != Code::kOutOfMemory || std::string_view(error.what()).contains("job-memory"))
      throw;
    throw Error(error.code(), "{}; job-memory is {}", error.what(), limits_.job_memory);
  }
}

std::vector<Tensor> WorkerExecutable::Run(std::span<const TensorView> inputs,
                                          std::span<const TensorView> outputs, const Lease& lease,
                                          std::vector<OperatorTime>* profile) {
  return Guarded(lease, profile != nullptr ? Use::kDiagnostics : Use::kJob,
                 [&](WorkerConnection& connection, const CallWait& wait) {
                   worker::Request& request = connection.NewRequest(id_, lease);
                   connection.regions().AddOperands(inputs, outputs, request,
                                                    *request.mutable_run());
                   if (profile != nullptr) request.mutable_run()->set_profile(true);
                   const worker::Reply& reply = connection.Call(wait);
                   if (profile != nullptr) *profile = ReadProfile(reply);
                   return ReadResults(reply, connection.data(), model_.info, outputs);
                 });
}

const std::vector<OperatorInfo>& WorkerExecutable::Operators() {
  const Lock lock(listing_);
  if (operators_) return *operators_;
  return operators_.emplace(
      Guarded({}, Use::kDiagnostics, [this](WorkerConnection& connection, const CallWait&) {
        connection.NewRequest(id_).set_list_operators(true);
        return ReadOperators(connection.Call(CallWait::Within(limits_.load_time)));
      }));
}

std::vector<Tensor> WorkerExecutable::Dump(std::span<const TensorView> inputs,
                                           const std::vector<std::string>& tensors,
                                           const Lease& lease) {
  if (tensors.empty()) return {};
  return Guarded(lease, Use::kDiagnostics, [&](WorkerConnection& connection, const CallWait& wait) {
    worker::Request& request = connection.NewRequest(id_, lease);
    connection.regions().AddOperands(inputs, {}, request, *request.mutable_run());
    for (const std::string& name : tensors) request.mutable_run()->add_dump(name);
    const worker::Reply& reply = connection.Call(wait);
    return ReadDump(reply, connection.data(), tensors);
  });
}

// Returns whether the model now keeps crashing for this domain.
bool WorkerExecutable::RecordCrash(std::string_view domain) {
  const Time now = Clock::now();
  const Lock lock(mutex_);
  std::erase_if(crashes_,
                [now](const auto& each) { return now - each.second.latest > kCrashWindow; });
  Crashes& crashes = crashes_[std::string(domain)];
  crashes.latest = now;
  return ++crashes.count >= kRepeatedCrashes;
}

// Each crash of a shared worker makes everyone's models load again, so slowing its caller is not
// enough.
void WorkerExecutable::RefuseIfCrashing(std::string_view domain) {
  const Lock lock(mutex_);
  const auto found = crashes_.find(domain);
  if (found == crashes_.end() || found->second.count < kRepeatedCrashes ||
      Clock::now() - found->second.latest > kCrashWindow)
    return;
  throw Error(
      Code::kLimit,
      "this caller's jobs keep crashing the device's worker, so the model is closed to it for {} s",
      kCrashWindow.count());
}

}  // namespace npud
