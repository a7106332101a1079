// The standard mutexes, with the annotations by which Clang checks who holds them. They take the place of absl::Mutex,
// which ThreadSanitizer cannot see in Debian's build, and which the module could not link.
#pragma once

#include <absl/base/thread_annotations.h>

#include <mutex>
#include <shared_mutex>

namespace hotkv {

class ABSL_LOCKABLE Mutex : public std::mutex {};
class ABSL_LOCKABLE SharedMutex : public std::shared_mutex {};

// A condition variable takes it too. Its predicate then states that it needs the mutex.
template <typename Lockable = std::mutex>
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<Lockable> {
 public:
  explicit MutexLock(auto& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : std::unique_lock<Lockable>(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { std::unique_lock<Lockable>::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { std::unique_lock<Lockable>::unlock(); }
};

class ABSL_SCOPED_LOCKABLE ReaderLock : std::shared_lock<SharedMutex> {
 public:
  explicit ReaderLock(SharedMutex& mutex) ABSL_SHARED_LOCK_FUNCTION(mutex) : shared_lock(mutex) {}
  ~ReaderLock() ABSL_UNLOCK_FUNCTION() = default;
};

}  // namespace hotkv
