#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/control/job.h"
#include "daemon/net/hub.h"
#include "storage/file.h"

namespace hotkv::control {

class ControlClient;

// Serves hotkv-admin on a socket in the data directory. It belongs to the loop's thread, and the process holds the
// directory's lock for as long as it lives.
class Control {
 public:
  // Takes over the descriptor of a connection that has asked for a session.
  using SessionOpener = std::function<void(int descriptor)>;

  // The store is loaded. Where the file system takes no socket it logs a warning, and the daemon goes on without.
  Control(Loop& loop, Persistence& persistence, std::filesystem::path data_dir, SessionOpener open_session);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  // Removes the socket and the checkpoints.
  ~Control();

  // Call before the loop sleeps, ahead of Persistence::Upkeep and never after Persistence::Close. Returns the most
  // milliseconds to sleep.
  uint64_t Upkeep();

 private:
  friend class ControlClient;

  absl::Status Listen();
  void RemoveScratch() const;
  void StepJobs();
  absl::StatusOr<std::shared_ptr<Job>> StartCheckpoint();
  absl::StatusOr<std::shared_ptr<Job>> StartCompaction();

  Persistence& persistence_;
  std::filesystem::path data_dir_;
  SessionOpener open_session_;
  std::vector<std::shared_ptr<Job>> jobs_;
  // The one among them that compacts, or null.
  const Job* compaction_ = nullptr;
  uint64_t checkpoints_made_ = 0;
  uint64_t write_failures_seen_ = 0;
  std::vector<ControlClient*> clients_;
  // The socket's address leads through this descriptor, also when the hub removes it.
  std::optional<File> directory_;
  // Not the daemon's own, so that a flood of clients cannot lock the operator out.
  Hub hub_;
};

}  // namespace hotkv::control
