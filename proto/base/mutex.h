// Defines a mutex whose use Clang checks (-Wthread-safety).
#pragma once

#include <mutex>

#ifdef __clang__
#define NPUD_THREAD_SAFETY(annotation) __attribute__((annotation))
#else
#define NPUD_THREAD_SAFETY(annotation)
#endif
#define NPUD_GUARDED_BY(mutex) NPUD_THREAD_SAFETY(guarded_by(mutex))
#define NPUD_REQUIRES(mutex) NPUD_THREAD_SAFETY(requires_capability(mutex))

namespace npud {

class NPUD_THREAD_SAFETY(capability("mutex")) Mutex {
 public:
  void lock() NPUD_THREAD_SAFETY(acquire_capability()) { mutex_.lock(); }
  void unlock() NPUD_THREAD_SAFETY(release_capability()) { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

class NPUD_THREAD_SAFETY(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) NPUD_THREAD_SAFETY(acquire_capability(mutex)) : mutex_(mutex) {
    mutex_.lock();
  }
  ~Lock() NPUD_THREAD_SAFETY(release_capability()) { mutex_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Mutex& mutex_;
};

}  // namespace npud
