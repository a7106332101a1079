#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <thread>

#include "storage/cold/cold_read.h"
#include "storage/storage_thread.h"

namespace hotkv {

// The threads that read cold rows and events. One is started only when a read finds the others busy. Its destruction
// waits for the reads under way, and drops the others.
//
// They have a low priority, and can be kept off the cores for long. So they share no lock with the thread that uses
// this, which would otherwise wait with them.
class ColdReaders {
 public:
  // Enough to keep a disk busy that the page cache does not cover.
  static constexpr size_t kMostThreads = 8;

  // The storage thread outlives this. `notify` is called on a reader's thread after each read, and should lead to a
  // call of Dispatch.
  ColdReaders(StorageThread& storage, std::function<void()> notify) : storage_(storage), notify_(std::move(notify)) {}
  ColdReaders(const ColdReaders&) = delete;
  ColdReaders& operator=(const ColdReaders&) = delete;
  ~ColdReaders();

  // A ColdRead or an EventRead.
  void Submit(auto read) {
    queue_.emplace_back([read = std::move(read)](const absl::StatusOr<Store*>& store) { read->Run(store); });
    Dispatch();
  }
  // Hands the reads that wait to the threads that are free.
  void Dispatch();

 private:
  using Read = std::function<void(const absl::StatusOr<Store*>&)>;
  // As wide as a futex.
  enum class State : int32_t { kIdle, kReading, kStopped };  // NOLINT(performance-enum-size)

  struct Reader {
    std::atomic<State> state = State::kIdle;
    // It is the thread's unless that is idle.
    Read read{};
    std::jthread thread{};
  };

  void Run(Reader& reader);

  StorageThread& storage_;
  std::function<void()> notify_;
  std::deque<Read> queue_;
  // Last, so that they end before the rest is destroyed.
  std::deque<Reader> readers_;
};

}  // namespace hotkv
