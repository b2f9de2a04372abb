// Runs a model's jobs in workers, whichever device they belong to.
#pragma once

#include <map>

#include "proto/base/mutex.h"
#include "runtime/devices/worker_connection.h"
#include "runtime/limits.h"

namespace npud {

// Lends out the connections to workers that have one model loaded. It is thread-safe.
class WorkerSource {
 public:
  // Diagnostics open further instances of the engine, and a profile writes a file.
  enum class Use : uint8_t { kJob, kDiagnostics };

  struct Loan {
    std::unique_ptr<WorkerConnection> connection;
    uint32_t cores =
        0;  // The worker's threads are for this many cores. Zero means that it is not reused.
    Cleanup scratch;  // This removes the folder in which the worker may write.
    std::function<void(pid_t thread)> cancel;  // This is as in CallWait.
  };

  virtual ~WorkerSource() = default;
  // It may have to start a worker, or to load the model again. Throws Error or WorkerLost.
  virtual Loan Acquire(const Lease& lease, Use use) = 0;
  // Takes back a connection that is fit for another job. Any other is just destroyed.
  virtual void Release(Loan loan, const Lease& lease) = 0;

  // Returns `call(connection, wait)` for a borrowed connection. If the worker is killed meanwhile,
  // the call is made again, which is safe because no job writes over its inputs in place.
  template <typename Call>
  auto WithWorker(const Lease& lease, Use use, const Call& call) {
    return RepeatIfKilled([&] {
      Loan loan = Acquire(lease, use);
      try {
        auto result = call(*loan.connection, CallWait{lease.stop_token, kNever, loan.cancel});
        Release(std::move(loan), lease);
        return result;
      } catch (const WorkerLost&) {
        throw;
      } catch (const Error& error) {
        // After any other failure, such as a lack of memory, a new worker is the surest cure.
        if (error.code() == Code::kRunFailed) Release(std::move(loan), lease);
        throw;
      }
    });
  }
};

class WorkerExecutable : public Executable {
 public:
  // The workers know the model as `id`. With `shared`, they serve all trust domains at once.
  WorkerExecutable(std::shared_ptr<WorkerSource> workers, uint64_t id, ModelDescription model,
                   const Limits& limits, bool shared)
      : workers_(std::move(workers)),
        id_(id),
        model_(std::move(model)),
        limits_(limits),
        shared_(shared) {}

  const ModelInfo& info() const override { return model_.info; }
  std::vector<std::string> Fallbacks() const override { return model_.fallbacks; }
  std::vector<Tensor> Run(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                          const Lease& lease, std::vector<OperatorTime>* profile) override;
  const std::vector<OperatorInfo>& Operators() override;
  std::vector<Tensor> Dump(std::span<const TensorView> inputs,
                           const std::vector<std::string>& tensors, const Lease& lease) override;

 private:
  template <typename Call>
  auto Guarded(const Lease& lease, WorkerSource::Use use, const Call& call);
  bool RecordCrash(std::string_view domain);
  void RefuseIfCrashing(std::string_view domain);

  const std::shared_ptr<WorkerSource> workers_;
  const uint64_t id_;
  const ModelDescription model_;
  const Limits limits_;
  const bool shared_;

  Mutex mutex_;
  // These count each trust domain's crashes that have followed closely on each other.
  struct Crashes {
    int count = 0;
    Time latest;
  };
  std::map<std::string, Crashes, std::less<>> crashes_ NPUD_GUARDED_BY(mutex_);

  Mutex listing_;
  // This is set only once, so references to it stay valid without the lock.
  std::optional<std::vector<OperatorInfo>> operators_ NPUD_GUARDED_BY(listing_);
};

}  // namespace npud
