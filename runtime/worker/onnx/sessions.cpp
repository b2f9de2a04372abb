#include "runtime/onnx/sessions.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "runtime/host/machine.h"
#include "runtime/onnx/division.h"
#include "runtime/onnx/exact_products.h"

namespace npud::onnx {
namespace {

OrtCustomThreadHandle StartThread(void* priority, OrtThreadWorkerFn work, void* argument) {
  auto* thread = new std::jthread([lane = *static_cast<const Priority*>(priority), work, argument] {
    SetThreadPriority(lane);
    const DivisionWatch watch;
    work(argument);
  });
  return reinterpret_cast<OrtCustomThreadHandle>(thread);
}

void JoinThread(OrtCustomThreadHandle thread) {
  delete reinterpret_cast<const std::jthread*>(thread);
}

}  // namespace

Sessions::Sessions(const Ort::Env& engine, const Prepared& model, uint32_t cores,
                   Background background)
    : engine_(engine),
      graph_(model.graph),
      optimised_(model.optimised),
      background_(std::move(background)),
      narrow_(Open(Priority::kNormal, 1)) {
  if (cores == 1) return;
  for (const Priority priority : kPriorities) Add(priority, cores);
}

void Sessions::Use(const Lease& lease, const Run& run) {
  bool lacking = false;
  const std::shared_ptr<Ort::Session> session = Acquire(lease, lacking);
  if (lacking) {
    background_([weak = weak_from_this(), lease] {
      try {
        if (const auto sessions = weak.lock()) sessions->Add(lease.priority, lease.cores);
      } catch (const std::exception& exception) {
        spdlog::warn("a model will run on fewer cores than it could: {}", exception.what());
      }
    });
  }
  run(*session);
}

// The instance is the caller's while it holds the pointer. Only one caller at a time hears that
// one is `lacking`.
std::shared_ptr<Ort::Session> Sessions::Acquire(const Lease& lease, bool& lacking) {
  Wide* best = nullptr;
  if (lease.cores > 1) {
    const Lock lock(mutex_);
    for (Wide& wide : wide_) {
      const bool fits =
          !wide.in_use && wide.priority == lease.priority && wide.cores <= lease.cores;
      if (fits && (best == nullptr || wide.cores > best->cores)) best = &wide;
    }
    lacking = (best == nullptr || best->cores < lease.cores) && !std::exchange(adding_, true);
    if (best != nullptr) best->in_use = true;
  }
  if (best == nullptr) return {std::shared_ptr<Ort::Session>(), &narrow_};
  return {&best->session, [this, best](Ort::Session*) {
            const Lock lock(mutex_);
            best->in_use = false;
          }};
}

void Sessions::Add(Priority priority, uint32_t cores) {
  Ort::Session session = Open(priority, cores);  // If this throws, no more instances are requested.
  const Lock lock(mutex_);
  wide_.push_back({priority, cores, std::move(session)});
  adding_ = false;
}

Ort::Session Sessions::Open(Priority priority, uint32_t cores,
                            const std::filesystem::path& profile) const {
  Ort::SessionOptions options = BaseOptions();
  options.DisableMemPattern();  // The engine would keep a plan for every shape that it ever saw.
  KeepProductsExact(options);
  if (!profile.empty()) options.EnableProfiling(profile.c_str());
  if (optimised_) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  if (cores > 1) {
    options.SetIntraOpNumThreads(static_cast<int>(cores));
    options.SetCustomCreateThreadFn(StartThread);
    options.SetCustomJoinThreadFn(JoinThread);
    options.SetCustomThreadCreationOptions(
        const_cast<Priority*>(&kPriorities.at(static_cast<size_t>(priority))));
    // The next job may need these cores for another instance.
    options.AddConfigEntry("session.force_spinning_stop", "1");
  }
  try {
    return {engine_, graph_.c_str(), options};
  } catch (const Ort::Exception& exception) {
    throw EngineError(Code::kModelUnusable, "the engine cannot open the prepared model", exception);
  }
}

}  // namespace npud::onnx
