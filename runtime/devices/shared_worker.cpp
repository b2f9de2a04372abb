#include "runtime/devices/shared_worker.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>

namespace npud {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A connection keeps the blocks of its latest jobs mapped, so it is closed when it has been idle.
constexpr Duration kIdleTime = 10s;
constexpr Duration kCloseTime = 1s;

// Returns where a driver's libraries and their settings may lie. Users' files are not among them.
std::vector<fs::path> DriverFolders(const worker::OpenDevice& request) {
  std::vector<fs::path> folders = {"/etc/OpenCL",
                                   "/etc/ld.so.cache",
                                   "/etc/localtime",
                                   "/lib",
                                   "/lib64",
                                   "/opt",
                                   "/proc",
                                   "/sys",
                                   "/usr"};
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  for (const auto folder :
       std::views::split(std::string_view(search_path != nullptr ? search_path : ""), ':'))
    folders.emplace_back(std::string_view(folder));
  for (const std::string& library : {request.engine(), request.name()}) {
    std::error_code missing;
    const fs::path folder = fs::canonical(library, missing).parent_path();
    // A wheel finds the libraries of other wheels beside it, such as NVIDIA's.
    folders.push_back(folder.native().ends_with("/onnxruntime/capi")
                          ? folder.parent_path().parent_path()
                          : folder);
  }
  return folders;
}

// Returns the device nodes, and the folders that a provider's options name, such as its own cache.
std::vector<fs::path> DriverOutputs(const worker::OpenDevice& request) {
  std::vector<fs::path> paths;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", ignored)) {
    // /dev/shm and the links to open descriptors hold other programs' data.
    const fs::path name = entry.path().filename();
    if (!entry.is_symlink(ignored) && !entry.is_block_file(ignored) && name != "shm" &&
        name != "pts")
      paths.push_back(entry);
  }
  for (const worker::OpenDevice::Option& option : request.options()) {
    if (option.value().starts_with('/')) paths.emplace_back(option.value());
  }
  return paths;
}

}  // namespace

SharedWorker::SharedWorker(const DeviceSetup& setup, worker::OpenDevice request,
                           const ModelCache* cache)
    : request_(std::move(request)), cache_(cache), host_(setup.worker) {
  const Lock lock(control_mutex_);
  const worker::Reply& reply = Start();
  info_ = ReadDevice(reply);
  info_.sandbox_layers = sandbox_layers_;
  cache_key_ = reply.device().cache_key();
}

SharedWorker::~SharedWorker() {
  idle_ = {};
  control_.reset();
  process_->AwaitExit(kCloseTime);
}

WorkerSource::Loan SharedWorker::Acquire(const Lease& lease, Use /*use*/) {
  Loan loan{.cores = 1, .cancel = [this](pid_t thread) { Cancel(thread); }};
  {
    const Lock lock(mutex_);
    if (std::vector<IdleConnection>& idle = idle_[lease.priority]; !idle.empty()) {
      loan.connection = std::move(idle.back().connection);
      idle.pop_back();
      return loan;
    }
  }
  const Lock lock(control_mutex_);
  if (!control_->process()->alive()) Start();
  loan.connection = host_.Branch(*control_, worker::Branch::THREAD);
  loan.connection->SetPriority(lease.priority);
  return loan;
}

void SharedWorker::Release(Loan loan, const Lease& lease) {
  memory_used_ = loan.connection->reply().device_memory_used();
  // A request to cancel the job may still be on its way.
  if (lease.stop_token.stop_requested()) return;
  const Lock lock(mutex_);
  if (loan.connection->process() == process_)
    idle_[lease.priority].push_back({std::move(loan.connection), Clock::now()});
}

void SharedWorker::FollowCache() {
  const Lock lock(control_mutex_);
  struct stat facts{};
  if (fstat(cache_folder_.get(), &facts) != 0 || facts.st_nlink > 0) return;
  control_->process()->Kill();
  control_->process()->AwaitExit(kControlTimeout);
  Start();
}

bool SharedWorker::TrimIdle() {
  const Time now = Clock::now();
  const Lock lock(mutex_);
  const bool alive = process_->alive();
  for (std::vector<IdleConnection>& idle : idle_)
    std::erase_if(
        idle, [&](const IdleConnection& each) { return !alive || now - each.since > kIdleTime; });
  return alive;
}

DeviceInfo SharedWorker::info() const {
  DeviceInfo info = info_;
  info.memory_used = memory_used_;
  return info;
}

// The sandbox comes first, so that it also holds for the threads that a driver starts.
const worker::Reply& SharedWorker::Start() {
  std::unique_ptr<WorkerConnection> fresh = host_.Spawn({"device"});
  std::vector<fs::path> readable = DriverFolders(request_);
  if (cache_ != nullptr) {
    const std::vector<fs::path> roots = cache_->Roots();
    readable.append_range(roots);
    cache_folder_ = Descriptor(open(roots[0].c_str(), O_PATH | O_CLOEXEC));
  }
  sandbox_layers_ = Confine(*fresh, worker::Confine::DRIVER, readable, DriverOutputs(request_));
  *fresh->NewRequest().mutable_open_device() = request_;
  const worker::Reply& reply = fresh->Call(CallWait::Within(kOpenTimeout));
  control_ = std::move(fresh);
  const Lock lock(mutex_);
  process_ = control_->process();
  idle_ = {};
  return reply;
}

void SharedWorker::Cancel(pid_t thread) try {
  const Lock lock(control_mutex_);
  control_->NewRequest().set_cancel(thread);
  control_->Call();
} catch (const WorkerLost&) {
  // The job has ended with the worker.
}

}  // namespace npud
