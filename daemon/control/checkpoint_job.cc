#include <sys/stat.h>

#include <cerrno>

#include "daemon/control/job.h"
#include "storage/store.h"

namespace hotkv::control {
namespace {

namespace fs = std::filesystem;

class CheckpointJob final : public Job {
 public:
  CheckpointJob(const fs::path& data_dir, const fs::path& name) : name_(name), path_(data_dir / name) {}

  bool Step(Persistence& persistence) override {
    if (phase_ == Phase::kSaving) {
      if (abandoned()) return false;
      if (!ticket_) ticket_ = persistence.SaveSoon();
      if (persistence.saved_ticket() >= *ticket_) Start(persistence);
    }
    if (phase_ == Phase::kStarting && IsReady(started_)) {
      copied_ = std::async([checkpoint = started_.get()]() mutable {
        // Taken out, so that its files are closed here and not on the loop: the last close of one frees its blocks.
        absl::StatusOr<Checkpoint> taken = std::move(checkpoint);
        return taken.ok() ? taken->Finish() : taken.status();
      });
      phase_ = Phase::kCopying;
    }
    if (phase_ == Phase::kCopying && IsReady(copied_)) {
      const absl::Status status = copied_.get();
      Answer(status.ok() ? Outcome(name_.string()) : Outcome(status));
      phase_ = Phase::kLent;
    }
    if (phase_ == Phase::kLent) {
      if (!abandoned() && outcome()->ok()) return true;
      removed_ = std::async([path = path_] {
        std::error_code left_for_the_next_start;
        fs::remove_all(path, left_for_the_next_start);
      });
      phase_ = Phase::kRemoving;
    }
    if (phase_ != Phase::kRemoving || !IsReady(removed_)) return true;
    removed_.get();
    return false;
  }

 private:
  enum class Phase : uint8_t { kSaving, kStarting, kCopying, kLent, kRemoving };

  void Start(Persistence& persistence) {
    const auto started = std::make_shared<std::promise<absl::StatusOr<Checkpoint>>>();
    started_ = started->get_future();
    persistence.Post([started, path = path_](Store& store) {
      if (mkdir(path.parent_path().c_str(), 0700) != 0 && errno != EEXIST) {
        started->set_value(FileError(errno, "create", path.parent_path()));
      } else {
        started->set_value(store.StartCheckpoint(path));
      }
    });
    phase_ = Phase::kStarting;
  }

  fs::path name_;
  fs::path path_;
  Phase phase_ = Phase::kSaving;
  std::optional<Ticket> ticket_;
  std::future<absl::StatusOr<Checkpoint>> started_;
  std::future<absl::Status> copied_;
  std::future<void> removed_;
};

}  // namespace

std::shared_ptr<Job> MakeCheckpointJob(const fs::path& data_dir, const fs::path& name) {
  return std::make_shared<CheckpointJob>(data_dir, name);
}

}  // namespace hotkv::control
