#include "daemon/control/control.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <limits>
#include <string>
#include <utility>

#include "daemon/control/control_client.h"
#include "daemon/service/logs/log.h"
#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"

namespace hotkv::control {
namespace {

// Each may hold a copy of the write-ahead log, and keeps deleted table files on the disk.
constexpr size_t kMaxJobs = 8;

}  // namespace

Control::Control(Loop& loop, Persistence& persistence, std::filesystem::path data_dir, SessionOpener open_session)
    : persistence_(persistence),
      data_dir_(std::move(data_dir)),
      open_session_(std::move(open_session)),
      hub_(loop, [](const std::string& warning) { Log(Severity::kDebug, "hotkv-admin's socket: " + warning); }) {
  // Room for more than the jobs, so that those beyond can be told why they are refused.
  hub_.set_limits({.max_connections = 2 * kMaxJobs, .max_buffered_bytes = size_t{1} << 20});
  RemoveScratch();
  if (const absl::Status status = Listen(); !status.ok()) {
    Log(Severity::kWarning, "hotkv-admin will work only while the daemon is stopped: " + std::string(status.message()));
  }
}

Control::~Control() {
  hub_.CloseAll();
  jobs_.clear();
  RemoveScratch();
}

uint64_t Control::Upkeep() {
  constexpr uint64_t kJobCheckMs = 5;
  StepJobs();
  for (ControlClient* client : clients_) client->LookAtJob();
  if (hub_.RunDeferred()) return 0;
  return jobs_.empty() ? std::numeric_limits<uint64_t>::max() : kJobCheckMs;
}

absl::Status Control::Listen() {
  ASSIGN_OR_RETURN(directory_, File::Open(data_dir_, O_RDONLY | O_DIRECTORY));
  const std::string address = DataDir::SocketPath(*directory_);
  const absl::Status status =
      hub_.ListenUnix(address, 0600, [this](Link& link) { return std::make_unique<ControlClient>(*this, link); });
  return {status.code(),
          absl::StrReplaceAll(status.message(), {{address, (data_dir_ / DataDir::kSocketName).string()}})};
}

void Control::RemoveScratch() const {
  const absl::Status status = RemoveTree(data_dir_ / DataDir::kScratchName);
  if (!status.ok()) Log(Severity::kWarning, std::string(status.message()));
}

void Control::StepJobs() {
  // A slow disk is waited for. One that refuses writes may do so for hours, and a backup job has to hear of it.
  const StoreHealth& health = persistence_.health();
  if ((health.write_failures() > write_failures_seen_ || health.lost()) && !health.trouble().empty()) {
    write_failures_seen_ = health.write_failures();
    for (const auto& job : jobs_) job->Answer(absl::AbortedError("the store cannot be written: " + health.trouble()));
  }
  std::erase_if(jobs_, [this](const std::shared_ptr<Job>& job) {
    if (job->Step()) return false;
    if (job.get() == compaction_) compaction_ = nullptr;
    return true;
  });
}

absl::StatusOr<std::shared_ptr<Job>> Control::StartCheckpoint() {
  if (jobs_.size() >= kMaxJobs) return absl::UnavailableError(fmt::format("{} other commands are running", kMaxJobs));
  const std::filesystem::path name = std::filesystem::path(DataDir::kScratchName) / std::to_string(++checkpoints_made_);
  return jobs_.emplace_back(std::make_shared<Job>(LendCheckpoint, persistence_, data_dir_, name));
}

absl::StatusOr<std::shared_ptr<Job>> Control::StartCompaction() {
  if (compaction_ != nullptr) return absl::UnavailableError("a compaction is already running");
  compaction_ = jobs_.emplace_back(std::make_shared<Job>(CompactStore, persistence_)).get();
  return jobs_.back();
}

}  // namespace hotkv::control
