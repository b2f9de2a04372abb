#include "runtime/worker/server.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <map>
#include <thread>

#include "proto/base/error.h"
#include "proto/base/mutex.h"
#include "proto/tensor/image.h"
#include "runtime/kernels/matmul.h"
#include "runtime/worker/backend.h"
#include "runtime/worker/crash_report.h"
#include "runtime/worker/describe.h"
#include "runtime/worker/sandbox.h"

namespace npud::worker {
namespace {

using namespace std::chrono_literals;

// After a request this short that followed closely on the previous one, the worker polls for the
// next.
constexpr Duration kShortRequest = 100us;
constexpr Duration kPollTime = 150us;
constexpr Duration kTrimInterval = 1s;

// Holds what the serving threads of one process share.
struct ProcessState {
  std::unique_ptr<Backend> backend;
  bool has_device_memory = false;
  std::atomic<uint32_t> threads = 0;  // The first thread is not counted.

  Mutex mutex;
  std::map<uint64_t, std::shared_ptr<Executable>> models NPUD_GUARDED_BY(mutex);
  std::map<uint64_t, std::stop_source> stop_sources
      NPUD_GUARDED_BY(mutex);  // These are by thread id.
};

// Serves one mailbox, on the calling thread.
class Server {
 public:
  Server(ProcessState& process, Mailbox mailbox)
      : process_(process), mailbox_(std::move(mailbox)) {}

  void Run(bool whole_process) {
    const CrashReporter reporter(mailbox_, whole_process);
    const Cleanup forget([this] {
      const Lock lock(process_.mutex);
      process_.stop_sources.erase(gettid());
    });
    RenewStopToken();
    mailbox_.Greet();
    Time replied{};
    Time trimmed = Clock::now();
    for (Duration spin{}; mailbox_.Await(kNever, spin) == Mailbox::Arrival::kMessage;) {
      const Time received = Clock::now();
      if (!Answer()) continue;
      const bool close_behind = received - replied < kPollTime;
      replied = Clock::now();
      spin = close_behind && replied - received < kShortRequest ? kPollTime : 0s;
      if (replied - trimmed < kTrimInterval || !process_.backend) continue;
      process_.backend->TrimIdle();
      trimmed = replied;
    }
  }

 private:
  struct MappedRegion {
    Mapping mapping;
    Backend::PinnedMemory pinned;
  };

  // Returns false in a new fork, which has had no request of its own yet.
  bool Answer() {
    request_.ParseFromArray(mailbox_.bytes().data(), static_cast<int>(mailbox_.received().message));
    try {
      UpdateRegions();
      if (request_.has_fetch()) {
        WriteReply(BytesAt(request_.fetch()));
        return mailbox_.Send({});
      }
      reply_.Clear();
      if (request_.has_branch() && AddBranch(request_.branch().kind())) return false;
      Dispatch();
      if (process_.has_device_memory)
        reply_.set_device_memory_used(process_.backend->info().memory_used);
    } catch (const std::exception& exception) {
      results_.clear();
      reply_.Clear();
      reply_.set_error(std::to_underlying(CodeOf(exception)));
      reply_.set_message(exception.what());
    }
    if (lease_.stop_token.stop_requested()) RenewStopToken();
    Mailbox::Sizes sizes{reply_.ByteSizeLong()};
    sizes.total = sizes.message;
    for (const Tensor& result : results_) sizes.total += result.bytes.size();
    if (sizes.total <= Mailbox::kCapacity) WriteReply(mailbox_.bytes());
    return mailbox_.Send(sizes);
  }

  void WriteReply(std::span<std::byte> place) {
    auto* next = reply_.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(place.data()));
    for (const Tensor& result : results_)
      next += result.bytes.copy(reinterpret_cast<char*>(next), result.bytes.size());
    results_.clear();
  }

  void Dispatch() {
    lease_.priority = request_.urgent() ? Priority::kHigh : Priority::kNormal;
    lease_.cores = std::max(request_.cores(), 1U);
    switch (request_.call_case()) {
      case Request::kRun:
        return RunModel(request_.run());
      case Request::kMultiply:
        return Multiply(request_.multiply());
      case Request::kOpenDevice:
        return Open(request_.open_device());
      case Request::kConfine:
        for (const std::string& layer : EnterSandbox(request_.confine()))
          reply_.add_sandbox_layers(layer);
        return;
      case Request::kPrepare:
        return process_.backend->Prepare(request_.prepare().folder(),
                                         request_.prepare().portable());
      case Request::kLoad:
        return Load(request_.load());
      case Request::kUnload:
        return Unload();
      case Request::kWarmUp:
        return model()->WarmUp(lease_);
      case Request::kListOperators:
        for (const auto listed = model(); const OperatorInfo& info : listed->Operators())
          Describe(info, *reply_.add_operators());
        return;
      case Request::kCancel:
        return Cancel(request_.cancel());
      default:
        return;
    }
  }

  // Returns true in the new process, where this object then serves the new mailbox.
  bool AddBranch(Branch::Kind kind) {
    std::vector<Descriptor> ends = mailbox_.TakeDescriptors(2);
    Mailbox mailbox(Mailbox::kWorker, std::move(ends[0]), ends[1]);
    if (kind == Branch::THREAD) {
      std::thread([&process = process_, mailbox = std::move(mailbox),
                   counted = CountGuard(process_.threads)] mutable {
        Server(process, std::move(mailbox)).Run(/*whole_process=*/false);
      }).detach();
      return false;
    }
    std::signal(SIGCHLD, SIG_IGN);  // The kernel then reaps the children.
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) throw SystemError("start a worker");
    if (child > 0) return false;
    mailbox_ = std::move(mailbox);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(1);
    try {
      if (kind == Branch::FINAL_PROCESS) ForbidForking();
    } catch (const Error&) {
      _exit(1);
    }
    mailbox_.Greet();
    return true;
  }

  void Open(const OpenDevice& request) {
    process_.backend = OpenBackend(request);
    const DeviceInfo info = process_.backend->info();
    process_.has_device_memory = info.memory_budget > 0;
    Describe(info, *reply_.mutable_device());
    reply_.mutable_device()->set_cache_key(process_.backend->CacheKey());
  }

  void Load(const LoadModel& request) {
    std::shared_ptr<Executable> loaded = process_.backend->Load(
        {request.folder(), BytesAt(request.bytes()), request.scratch_folder()});
    Describe(*loaded, *reply_.mutable_model());
    const Lock lock(process_.mutex);
    process_.models[request_.model()].swap(loaded);
  }

  void Unload() {
    decltype(process_.models)::node_type unloaded;  // It is freed outside the lock.
    const Lock lock(process_.mutex);
    unloaded = process_.models.extract(request_.model());
  }

  void RunModel(const worker::Run& run) {
    ViewOperands(run);
    const std::span inputs = std::span(views_).first(run.inputs_size());
    std::vector<OperatorTime> profile;
    results_ = run.dump().empty()
                   ? model()->Run(inputs, std::span(views_).subspan(inputs.size()), lease_,
                                  run.profile() ? &profile : nullptr)
                   : model()->Dump(inputs, {run.dump().begin(), run.dump().end()}, lease_);
    for (const Tensor& result : results_) Describe(result, *reply_.add_results());
    for (const OperatorTime& time : profile) Describe(time, *reply_.add_operators());
  }

  void Multiply(const worker::Run& run) {
    ViewOperands(run);
    process_.backend->Multiply(ProductOf(views_[0], views_[1], views_[2]), lease_);
  }

  void Cancel(uint64_t thread) {
    const Lock lock(process_.mutex);
    if (const auto found = process_.stop_sources.find(thread); found != process_.stop_sources.end())
      found->second.request_stop();
  }

  void RenewStopToken() {
    const Lock lock(process_.mutex);
    lease_.stop_token = (process_.stop_sources[gettid()] = {}).get_token();
  }

  void UpdateRegions() {
    for (const uint64_t id : request_.unmap()) regions_.erase(id);
    if (request_.map().empty()) return;
    const std::vector<Descriptor> files = mailbox_.TakeDescriptors(request_.map_size());
    for (size_t i = 0; const Region& region : request_.map()) {
      // Mapping a small block's pages now costs less than a fault for each.
      constexpr uint64_t kLargestPopulated = 64U << 20U;
      Mapping mapping(files[i++].get(), region.size(), PROT_READ | PROT_WRITE,
                      region.size() <= kLargestPopulated ? MAP_POPULATE : 0);
      Backend::PinnedMemory pinned = process_.backend->Pin(mapping.bytes());
      regions_.emplace(region.id(), MappedRegion{std::move(mapping), std::move(pinned)});
    }
  }

  std::span<std::byte> BytesAt(const Place& place) const {
    // An engine takes a null pointer for a missing tensor, even an empty one.
    alignas(64) static std::byte empty;
    if (place.size() == 0) return {&empty, 0};
    return regions_.at(place.region()).mapping.bytes().subspan(place.offset(), place.size());
  }

  void ViewOperands(const worker::Run& run) {
    views_.clear();
    frames_.clear();
    for (const auto* operands : {&run.inputs(), &run.outputs()}) {
      for (const worker::Run::Operand& operand : *operands) {
        TensorView& view = views_.emplace_back(
            DataType{operand.type()}, std::span(operand.shape().data(), operand.shape_size()),
            BytesAt(operand.place()));
        if (const auto& f = operand.frame(); !f.empty())
          view.frame = &frames_.emplace_back(static_cast<PixelFormat>(f[0]), f[1], f[2], f[3], f[4],
                                             Rect{f[5], f[6], f[7], f[8]});
      }
    }
  }

  std::shared_ptr<Executable> model() const {
    const Lock lock(process_.mutex);
    return process_.models.at(request_.model());
  }

  ProcessState& process_;
  Mailbox mailbox_;
  std::map<uint64_t, MappedRegion> regions_;
  Lease lease_;

  // These are members so that a job allocates little.
  Request request_;
  Reply reply_;
  std::vector<TensorView> views_;
  std::deque<Image> frames_;
  std::vector<Tensor> results_;
};

}  // namespace

void Serve(Mailbox mailbox) {
  ProcessState process;
  Server(process, std::move(mailbox)).Run(/*whole_process=*/true);
  // The daemon kills a worker that takes long over this.
  while (process.threads > 0) std::this_thread::sleep_for(1ms);
}

}  // namespace npud::worker
