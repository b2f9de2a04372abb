// These small RAII types undo something when they are destroyed.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

namespace npud {

// Calls a function when it is destroyed, unless it is empty or has been moved from. The function
// must not throw.
class Cleanup {
 public:
  Cleanup() = default;
  explicit Cleanup(std::move_only_function<void()> action) : action_(std::move(action)) {}
  Cleanup(Cleanup&& other) noexcept { action_.swap(other.action_); }
  Cleanup& operator=(Cleanup other) noexcept {
    action_.swap(other.action_);
    return *this;
  }
  ~Cleanup() {
    if (action_) action_();
  }

 private:
  std::move_only_function<void()> action_;
};

// Adds one to a counter for as long as the guard lives. The counter must outlive the guard.
class CountGuard {
 public:
  CountGuard() = default;
  explicit CountGuard(std::atomic<uint32_t>& counter)
      : counter_(&counter), count_at_entry_(++counter) {}
  CountGuard(CountGuard&& other) noexcept
      : counter_(std::exchange(other.counter_, nullptr)), count_at_entry_(other.count_at_entry_) {}
  CountGuard& operator=(CountGuard other) noexcept {
    std::swap(counter_, other.counter_);
    count_at_entry_ = other.count_at_entry_;
    return *this;
  }
  ~CountGuard() {
    if (counter_ != nullptr) --*counter_;
  }

  // Returns the counter's value just after this guard was added.
  uint32_t count_at_entry() const { return count_at_entry_; }

 private:
  std::atomic<uint32_t>* counter_ = nullptr;
  uint32_t count_at_entry_ = 0;
};

}  // namespace npud
