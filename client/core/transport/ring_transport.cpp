#include "client/core/transport/job_transport.h"

namespace npud::client {
namespace {

constexpr std::chrono::microseconds kShortJob(150);
constexpr size_t kStagingAlignment = 64;
constexpr size_t kMaxSpareStaging = 16;

struct RingAttempt : JobAttempt {
  ~RingAttempt() override {
    if (holds_slot) connection->ring().Abandon(ref);
  }

  bool ended() override {
    if (connection->ring().PhaseOf(ref) >= ring::Phase::kRefused) return true;
    if (!connection->channel().alive()) throw connection->channel().MarkUnusable();
    return false;
  }

  void Wait() override { connection->ring().Await(ref, ring::Phase::kRefused, is_short); }
  Timing Collect() override;

  void AwaitAdmission() override {
    connection->ring().Await(ref, ring::Phase::kAccepted, /*soon=*/true);
    if (connection->ring().PhaseOf(ref) == ring::Phase::kRefused) Collect();
  }

  bool may_have_started() const override {
    return holds_slot ? connection->ring().Taken(ref) : !refused;
  }
  bool writes_in_place() const override { return true; }

  std::span<std::byte> CopyOfInput(size_t index) override {
    return index < staged_inputs.size() ? staged_inputs[index] : std::span<std::byte>();
  }

  std::shared_ptr<LatestShapes> shapes;
  bool refused = false;
  std::vector<std::span<std::byte>> staged_inputs;
  std::shared_ptr<Connection> connection;
  std::weak_ptr<JobTransport> transport;
  JobRing::SlotRef ref;
  bool holds_slot = false;
  bool is_short = false;  // The job is expected to end sooner than a thread can sleep and wake.
  std::unique_ptr<MappedBlock> staging;
  std::vector<std::pair<std::span<const std::byte>, CopyBack>> copy_backs;
};

class RingTransport : public JobTransport {
 public:
  using JobTransport::JobTransport;

  // Polling the socket would cost a system call, so a dead daemon is detected by the next job.
  bool TakesJobs() const override { return !connection().channel().known_unusable(); }

  std::unique_ptr<JobAttempt> Start(const BlockTable& memory,
                                    const Submission& submission) override {
    auto job = std::make_unique<RingAttempt>();
    job->connection = task().connection();
    job->transport = weak_from_this();
    job->is_short = short_.load(std::memory_order_relaxed);
    job->shapes = shapes();
    const Lock lock(mutex_);
    Describe(submission, request_);
    Place(memory, submission, *job);
    SpillIfLong(*job);
    job->ref = connection().ring().Submit(request_);
    job->holds_slot = true;
    return job;
  }

  void Ended(const JobRing::Completion& completion, std::unique_ptr<MappedBlock> staging) {
    short_.store(completion.timing.run_seconds < Seconds(kShortJob), std::memory_order_relaxed);
    if (!staging) return;
    const Lock lock(mutex_);
    if (spare_staging_.size() < kMaxSpareStaging) spare_staging_.push_back(std::move(staging));
  }

 private:
  // Sets the operands' locations in the request. Those outside the pool go through a staging block.
  void Place(const BlockTable& memory, const Submission& submission, RingAttempt& job)
      NPUD_REQUIRES(mutex_) {
    const std::span<Argument> arguments = submission.arguments;
    uint64_t staging_size = 0;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].device_block != 0) continue;
      Buffer& buffer = arguments[i].buffer;
      BlockTable::Range place = memory.Locate(buffer, *job.connection);
      if (place.block == 0) {
        place = {0, staging_size, buffer.size};
        staging_size += (buffer.size / kStagingAlignment + 1) * kStagingAlignment;
      }
      place.CopyTo(TensorAt(request_, i));
    }
    if (staging_size == 0) return;

    TakeStaging(staging_size, job);
    job.staged_inputs.resize(submission.input_count);
    for (size_t i = 0; i < arguments.size(); ++i) {
      v1::Tensor& tensor = TensorAt(request_, i);
      if (tensor.block() != 0) continue;
      tensor.set_block(job.staging->held().handle());
      const Buffer& buffer = arguments[i].buffer;
      const auto staged = job.staging->bytes().subspan(tensor.offset(), buffer.size);
      const bool input = i < submission.input_count;
      if (input || arguments[i].partly_written)
        std::copy_n(buffer.pointer, staged.size(), staged.begin());
      if (input) {
        job.staged_inputs[i] = staged;
      } else {
        job.copy_backs.emplace_back(staged, arguments[i]);
      }
    }
  }

  // Moves a request that is too long for a slot into a staging block. Only elementwise jobs get
  // that long, and they have no arguments, so they have no staging block yet.
  void SpillIfLong(RingAttempt& job) NPUD_REQUIRES(mutex_) {
    const size_t size = request_.has_elementwise() ? request_.ByteSizeLong() : 0;
    if (size <= sizeof(ring::Slot::bytes)) return;
    TakeStaging(size, job);
    request_.SerializeWithCachedSizesToArray(
        reinterpret_cast<uint8_t*>(job.staging->bytes().data()));
    request_.clear_elementwise();
    BlockTable::Range{job.staging->held().handle(), 0, size}.CopyTo(*request_.mutable_spilled());
  }

  void TakeStaging(uint64_t size, RingAttempt& job) NPUD_REQUIRES(mutex_) {
    if (!spare_staging_.empty()) {
      job.staging = std::move(spare_staging_.back());
      spare_staging_.pop_back();
    }
    if (job.staging && job.staging->bytes().size() >= size) return;
    job.staging.reset();
    job.staging = MappedBlock::Allocate(job.connection, size);
  }

  std::atomic<bool> short_ = false;

  Mutex mutex_;
  v1::ForwardRequest request_ NPUD_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<MappedBlock>> spare_staging_ NPUD_GUARDED_BY(mutex_);
};

Timing RingAttempt::Collect() {
  Wait();
  holds_slot = false;
  refused = connection->ring().PhaseOf(ref) == ring::Phase::kRefused;
  const JobRing::Completion completion = connection->ring().Collect(ref);
  for (const auto& [staged, copy] : copy_backs) copy.From(staged);
  if (!completion.shapes.empty()) {
    if (v1::ForwardResponse payload; payload.ParseFromString(completion.shapes))
      shapes->Set(payload.outputs());
  }
  std::unique_ptr<MappedBlock> used = std::move(staging);
  if (const auto sender = transport.lock())
    static_cast<RingTransport&>(*sender).Ended(completion, std::move(used));
  return completion.timing;
}

}  // namespace

std::shared_ptr<JobTransport> NewRingTransport(DaemonHandle task,
                                               std::shared_ptr<LatestShapes> shapes) {
  return std::make_shared<RingTransport>(std::move(task), std::move(shapes));
}

}  // namespace npud::client
