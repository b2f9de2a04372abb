#include <set>

#include "client/core/transport/job_transport.h"
#include "proto/base/job_checks.h"

namespace npud::client {
namespace {

using v1::session::Forward;

constexpr size_t kMinCachedBytes = 32U << 10U;
constexpr size_t kMaxAdmittedKeys = 64;

// Mirrors the inputs that the daemon caches for a task. Programs change operands in place without
// telling the library, so only a full comparison can show that an input is unchanged.
class InputCache {
 public:
  // Sets the tensor's `kept` number, and also its data unless the daemon has them cached.
  void Fill(std::string_view contents, v1::Tensor& tensor) {
    auto* copy =
        std::ranges::find_if(copies_, [&](const Copy& c) { return c.contents == contents; });
    if (copy == copies_.end()) {
      const auto rank = [&](const Copy& c) {
        return std::pair(c.source != contents.data(), c.used);
      };
      copy = std::ranges::min_element(copies_, [&](auto& a, auto& b) { return rank(a) < rank(b); });
      copy->contents = contents;
      copy->source = contents.data();
      copy->number = ++clock_ * kKeptInputs + (copy - copies_.begin());
      tensor.set_data(copy->contents);
    }
    copy->used = ++clock_;
    tensor.set_kept(copy->number);
  }

  void Clear() { copies_ = {}; }

 private:
  struct Copy {
    std::string contents;
    const char* source = nullptr;
    uint64_t number = 0;
    uint64_t used = 0;
  };

  std::array<Copy, kKeptInputs> copies_;
  uint64_t clock_ = 0;
};

struct NetworkAttempt : JobAttempt {
  ~NetworkAttempt() override { connection->channel().Forget(id); }

  bool ended() override { return connection->channel().Await(id, Time{}); }
  void Wait() override { connection->channel().Await(id, kNever); }
  Timing Collect() override;
  void AwaitAdmission() override;

  bool may_have_started() const override { return !answered; }
  bool writes_in_place() const override { return false; }

  std::span<std::byte> CopyOfInput(size_t index) override {
    return index < inputs.size() ? std::as_writable_bytes(std::span(inputs[index]))
                                 : std::span<std::byte>();
  }

  std::shared_ptr<LatestShapes> shapes;
  // This is the request without its data. It is empty unless the job awaits admission.
  std::string request_key;
  bool answered = false;
  std::vector<std::string> inputs;
  std::shared_ptr<Connection> connection;
  std::weak_ptr<JobTransport> transport;
  uint64_t id = 0;
  std::vector<std::pair<int, CopyBack>> copy_backs;  // Each has its output's index.
  // These keep the outputs mapped, since the program may free them while the job runs.
  std::vector<std::shared_ptr<const MappedBlock>> pinned;
};

class NetworkTransport : public JobTransport {
 public:
  NetworkTransport(DaemonHandle task, std::shared_ptr<LatestShapes> shapes, bool keeps_inputs)
      : JobTransport(std::move(task), std::move(shapes)), keeps_inputs_(keeps_inputs) {}

  bool TakesJobs() const override { return connection().channel().usable(); }

  std::unique_ptr<JobAttempt> Start(const BlockTable& memory,
                                    const Submission& submission) override {
    auto job = std::make_unique<NetworkAttempt>();
    job->connection = task().connection();
    job->transport = weak_from_this();
    job->shapes = shapes();
    Channel& channel = connection().channel();
    const Channel::Traffic traffic = channel.traffic();
    CheckOpenJobs(traffic.open, connection().max_jobs());
    const bool in_stream = submission.options.place.stream != 0;
    const Lock lock(mutex_);
    Forward& forward = *request_.mutable_forward();
    Describe(submission, *forward.mutable_job());
    Measure(memory, submission, *job);
    forward.set_caller(traffic.unanswered == 0 ? Forward::WAITS_ALONE : Forward::WAITS);
    if (in_stream) {
      forward.set_caller(Forward::CARRIES_ON);
    } else if (submission.options.asynchronous) {
      // Waiting for every admission would cost a round trip each. If the same request was admitted
      // before and the queue had room, the job is sent without that wait, and queues if it must.
      job->request_key = forward.job().SerializeAsString();
      const bool trusted =
          admitted_.contains(job->request_key) && traffic.unanswered < std::max(traffic.room, 1U);
      forward.set_caller(trusted ? Forward::CARRIES_ON : Forward::AWAITS_ADMISSION);
      forward.mutable_job()->set_asynchronous(!trusted);
      if (trusted) job->request_key.clear();
    }
    AddData(submission);
    job->id = channel.Post(request_);
    if (submission.options.asynchronous && !in_stream) KeepData(submission, *job);
    return job;
  }

  void Admitted(std::string request_key) {
    const Lock lock(mutex_);
    if (admitted_.size() == kMaxAdmittedKeys) admitted_.clear();
    admitted_.insert(std::move(request_key));
  }

  // Forgets the cached inputs, because after a failure it is unknown which the daemon has kept.
  void Failed() {
    const Lock lock(mutex_);
    kept_.Clear();
  }

 private:
  void Measure(const BlockTable& memory, const Submission& submission, NetworkAttempt& job)
      NPUD_REQUIRES(mutex_) {
    uint64_t input_bytes = 0;
    for (size_t i = 0; i < submission.arguments.size(); ++i) {
      Argument& argument = submission.arguments[i];
      if (argument.device_block != 0) continue;
      Buffer& buffer = argument.buffer;
      memory.Locate(buffer, *job.connection);
      TensorAt(*request_.mutable_forward()->mutable_job(), i).set_size(buffer.size);
      if (i < submission.input_count) {
        input_bytes += buffer.size;
        continue;
      }
      const CopyBack output(argument);
      const auto index = static_cast<int>(i - submission.input_count);
      for (const auto& other : job.copy_backs) {
        if (Overlap(output.to, other.second.to))
          throw Error(Code::kOutputMismatch, "output {} overlaps another output", index);
      }
      job.copy_backs.emplace_back(index, output);
      job.pinned.push_back(memory.Pin(buffer.pointer));
    }
    if (input_bytes > kMaxResultBytes)
      throw Error(Code::kLimit, "a remote job's inputs may have at most {} bytes", kMaxResultBytes);
  }

  void AddData(const Submission& submission) NPUD_REQUIRES(mutex_) {
    for (size_t i = 0;
         const Argument& argument : submission.arguments.first(submission.input_count)) {
      v1::Tensor& tensor = TensorAt(*request_.mutable_forward()->mutable_job(), i++);
      if (argument.device_block != 0) continue;
      const std::string_view contents(reinterpret_cast<const char*>(argument.buffer.pointer),
                                      argument.buffer.size);
      if (keeps_inputs_ && contents.size() >= kMinCachedBytes) {
        kept_.Fill(contents, tensor);
      } else {
        tensor.mutable_data()->assign(contents);
      }
    }
  }

  void KeepData(const Submission& submission, NetworkAttempt& job) NPUD_REQUIRES(mutex_) {
    for (v1::Tensor& tensor : *request_.mutable_forward()->mutable_job()->mutable_inputs()) {
      const Buffer& buffer = submission.arguments[job.inputs.size()].buffer;
      if (tensor.kept() != 0) tensor.set_data(buffer.pointer, buffer.size);
      job.inputs.push_back(std::move(*tensor.mutable_data()));
    }
  }

  const bool keeps_inputs_;

  Mutex mutex_;
  Channel::Request request_ NPUD_GUARDED_BY(mutex_);
  InputCache kept_ NPUD_GUARDED_BY(mutex_);
  // These requests, without their data, have been admitted before.
  std::set<std::string> admitted_ NPUD_GUARDED_BY(mutex_);
};

void NetworkAttempt::AwaitAdmission() {
  if (request_key.empty()) return;
  if (!connection->channel().AwaitAdmission(id)) Collect();
  if (const auto sender = transport.lock())
    static_cast<NetworkTransport&>(*sender).Admitted(std::move(request_key));
}

Timing NetworkAttempt::Collect() {
  const auto sender = std::static_pointer_cast<NetworkTransport>(transport.lock());
  try {
    Wait();
    answered = true;
    const Reply reply = connection->channel().Take(id);
    const v1::session::Finished& finished = reply.response.finished();
    const Repeated<v1::Tensor>& outputs = finished.outputs();
    for (const auto& [index, copy] : copy_backs) {
      if (index >= outputs.size()) throw Error(Code::kInternal, "the reply lacks an output");
      copy.From(std::as_bytes(std::span(outputs[index].data())));
    }
    if (!outputs.empty() && outputs[0].type() != v1::DATA_TYPE_UNSPECIFIED) shapes->Set(outputs);
    return {Time(std::chrono::nanoseconds(finished.time_ns())), finished.queued_seconds(),
            finished.run_seconds()};
  } catch (const Error&) {
    if (sender) sender->Failed();
    throw;
  }
}

}  // namespace

std::shared_ptr<JobTransport> NewNetworkTransport(DaemonHandle task,
                                                  std::shared_ptr<LatestShapes> shapes,
                                                  bool keeps_inputs) {
  return std::make_shared<NetworkTransport>(std::move(task), std::move(shapes), keeps_inputs);
}

}  // namespace npud::client
