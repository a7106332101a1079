#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "daemon/config/command_line.h"
#include "daemon/config/file_watch.h"

namespace hotkv {

// Watches the config's files and reads them again, on a thread of its own: a long list takes seconds to read, and
// longer than a request may wait even to free.
class Reloader {
 public:
  // `wake` is called from that thread whenever there is a result.
  Reloader(CommandLine line, const Config& running, std::function<void()> wake);
  Reloader(const Reloader&) = delete;
  Reloader& operator=(const Reloader&) = delete;
  ~Reloader();

  // Has the files read, whether or not they have changed.
  void Request();
  // The latest that has not been taken.
  std::optional<absl::StatusOr<Config>> TakeResult();
  void Discard(Config config);

 private:
  void KeepBase(const Config& config);
  void Run();
  // Empty if there was no cause to read the files, or they have changed again meanwhile.
  std::optional<absl::StatusOr<Config>> Load(bool is_requested);

  const CommandLine line_;
  const std::function<void()> wake_;
  FileWatch watch_;
  // What the last reading of all files gave, without Envoy's. A change of those alone is laid over it, since the config
  // file may have an edit that is half made. Empty while a reading of all files is owed.
  std::optional<Config> base_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  bool is_requested_ = false;
  bool ends_ = false;
  std::optional<absl::StatusOr<Config>> result_;
  // Spares the loop the lock on each of its turns.
  std::atomic<bool> has_result_ = false;
  std::vector<Config> discarded_;
  std::thread thread_;
};

}  // namespace hotkv
