#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "storage/cold/cold_read.h"
#include "storage/storage_thread.h"

namespace hotkv {

// The threads that read cold rows. One is started only when a read finds the others busy.
class ColdReaders {
 public:
  // Enough to keep a disk busy that the page cache does not cover.
  static constexpr size_t kMostThreads = 8;

  // The storage thread outlives this. `notify` is called on a reader's thread, after each read.
  ColdReaders(StorageThread& storage, std::function<void()> notify) : storage_(storage), notify_(std::move(notify)) {}
  ColdReaders(const ColdReaders&) = delete;
  ColdReaders& operator=(const ColdReaders&) = delete;
  // Waits for the reads under way, and drops the others.
  ~ColdReaders();

  void Submit(std::shared_ptr<ColdRead> read);

 private:
  void Run();

  StorageThread& storage_;
  std::function<void()> notify_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::shared_ptr<ColdRead>> queue_;
  size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace hotkv
