#include "runtime/client.h"

namespace npud {
namespace {

struct ResourceKind {
  std::string_view name;
  Code unknown;
  std::string_view setting;
  uint64_t (*limit)(const Limits&);  // This returns how many one client may hold.
};

// The kinds are in the order of the alternatives of Client::Resource.
constexpr std::array<ResourceKind, std::variant_size_v<Client::Resource>> kKinds = {{
    {"block", Code::kUnknownHandle, "its share of max-blocks",
     [](const Limits& l) { return ShareOf(l.blocks); }},
    {"model", Code::kUnknownModel, "its share of max-models",
     [](const Limits& l) { return ShareOf(l.models); }},
    {"task", Code::kUnknownTask, "max-tasks", [](const Limits& l) { return uint64_t{l.tasks}; }},
    {"uncollected job", Code::kUnknownHandle, "max-jobs",
     [](const Limits& l) { return uint64_t{l.jobs}; }},
}};

uint64_t BlockBytes(const Client::Resource& resource) {
  const auto* block = std::get_if<std::shared_ptr<Block>>(&resource);
  return block != nullptr ? (*block)->bytes().size() : 0;
}

}  // namespace

Client::Client(Runtime& runtime, ClientId id, std::shared_ptr<const Identity> identity,
               std::string name, uint32_t pid)
    : runtime_(runtime),
      identity_(std::move(identity)),
      pid_(pid),
      account_(std::make_shared<ClientAccount>()) {
  account_->id = id;
  account_->domain = identity_->domain();
  account_->stats = runtime.scheduler().job_stats().Open(identity_->name, std::move(name));
}

Client::~Client() { Close(); }

void Client::Close() {
  runtime_.scheduler().Close(*account_);
  Table released;  // Freeing takes time, so it happens outside the lock, here and below.
  const Lock lock(mutex_);
  released.swap(held_);
  counts_ = {};
}

Handle Client::Hold(Resource resource) {
  const ResourceKind& kind = kKinds.at(resource.index());
  const Lock lock(mutex_);
  if (closed()) throw Error(Code::kCancelled, "the client has gone");
  uint64_t& count = counts_.counts.at(resource.index());
  if (count == kind.limit(runtime_.limits())) {
    throw Error(Code::kLimit, "a client may hold at most {} {}s ({}); release some", count,
                kind.name, kind.setting);
  }
  ++count;
  counts_.block_bytes += BlockBytes(resource);
  return held_.emplace(runtime_.NewHandle(), TableEntry{std::move(resource)}).first->first;
}

template <typename T>
std::shared_ptr<T> Client::Find(Handle handle) {
  const Lock lock(mutex_);
  if (const auto found = held_.find(handle); found != held_.end()) {
    found->second.used = true;
    if (auto* resource = std::get_if<std::shared_ptr<T>>(&found->second.resource)) return *resource;
  }
  const ResourceKind& kind = kKinds.at(Resource(std::shared_ptr<T>()).index());
  throw Error(kind.unknown, "this client holds no {} with handle {}", kind.name, Raw(handle));
}

template std::shared_ptr<Block> Client::Find(Handle);
template std::shared_ptr<const Model> Client::Find(Handle);
template std::shared_ptr<Task> Client::Find(Handle);
template std::shared_ptr<JobFuture> Client::Find(Handle);

void Client::Release(Handle handle) {
  Resource released;
  const Lock lock(mutex_);
  const auto found = held_.find(handle);
  if (found == held_.end()) {
    throw Error(Code::kUnknownHandle, "this client holds nothing with handle {}", Raw(handle));
  }
  released = Remove(found);
}

void Client::ReleaseUnused() {
  std::vector<Resource> released;
  const Lock lock(mutex_);
  for (auto next = held_.begin(); next != held_.end();) {
    const auto place = next++;
    if (!std::exchange(place->second.used, false)) released.push_back(Remove(place));
  }
}

std::shared_ptr<Job> Client::MakeJob(Task& task, JobArguments& arguments,
                                     const JobOptions& options) const {
  auto job = std::make_shared<Job>();
  job->account = account_;
  job->weight = identity_->rights().weight;
  job->priority = Allowed(options.priority);
  job->device = options.device;
  job->may_wait = options.may_wait;
  job->deadline = options.deadline;
  job->place = options.place;
  job->after = options.after;
  uint64_t result_bytes = 0;
  for (const Operand& output : arguments.outputs) {
    if (!output.block) result_bytes += std::min(output.size, kMaxResultBytes);
  }
  if (result_bytes > 0) job->charge = runtime_.pool().Charge(result_bytes, identity_);
  job->work = task.MakeWork(arguments);
  return job;
}

Client::ResourceCounts Client::resource_counts() const {
  const Lock lock(mutex_);
  return counts_;
}

Client::Resource Client::Remove(Table::iterator place) {
  Resource resource = std::move(place->second.resource);
  held_.erase(place);
  --counts_.counts.at(resource.index());
  counts_.block_bytes -= BlockBytes(resource);
  return resource;
}

}  // namespace npud
