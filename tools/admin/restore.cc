// hotkv-admin restore
#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "daemon/service/machine.h"
#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/store/directory.h"
#include "tools/admin/store/store_builder.h"

namespace hotkv::admin {
namespace {

namespace fs = std::filesystem;

// Fails if there is a store that may not be set aside, or cannot be.
absl::Status CheckOldStore(const DataDir& data_dir, bool force) {
  const fs::path store = data_dir.store_path();
  struct stat old{};
  if (lstat(store.c_str(), &old) != 0) return errno == ENOENT ? absl::OkStatus() : FileError(errno, "open", store);
  if (!force) {
    return absl::AlreadyExistsError(data_dir.path().string() +
                                    " already holds a store: --force sets it aside and goes on");
  }
  if (S_ISLNK(old.st_mode) || data_dir.StoreIsVolume()) {
    return absl::FailedPreconditionError(
        store.string() + " is a link or a volume, which cannot be set aside: restore into an empty directory");
  }
  return absl::OkStatus();
}

absl::StatusOr<RecordCounts> BuildStore(DumpReader& reader, const fs::path& scratch, const CommonOptions& common,
                                        const RestoreOptions& options) {
  Progress progress;
  StoreBuilder builder(reader, scratch);
  const auto show = [&](const RecordCounts& counts) {
    progress.Show(
        fmt::format("Reading the dump: {}, {}", ShowBytes(reader.bytes_read()), ShowCount(counts.keys, "key")));
  };
  ASSIGN_OR_RETURN(RecordCounts counts, FeedDump(reader, builder, {.filtered = options.filtered, .progress = show}));
  const bool cold = builder.EstimateMemory() > (options.max_memory > 0 ? options.max_memory : UsableMemoryBytes() / 2);
  RETURN_IF_ERROR(builder.Build(DataDir::StorePath(scratch), common.memory_bytes, cold, progress));
  progress.Clear();
  if (cold) Warn("the keys may need more than max_memory, so they are restored as cold keys: give hotkvd a max_disk");
  return counts;
}

absl::Status RestoreInto(const File& input, const CommonOptions& common, const RestoreOptions& options) {
  const fs::path shown_dir = common.data_dir;
  const absl::StatusOr<DataDir> lock = DataDir::Lock(shown_dir);
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError(shown_dir.string() + " is in use: stop hotkvd, or wait for the other hotkv-admin");
  }
  if (!lock.ok()) return lock.status();
  RETURN_IF_ERROR(CheckOldStore(*lock, options.force));
  DumpReader reader(input, absl::ToUnixMillis(absl::Now()));
  RETURN_IF_ERROR(reader.ReadHeader());

  ASSIGN_OR_RETURN(const fs::path data_dir, BecomeOwner(shown_dir));
  const fs::path scratch = data_dir / DataDir::kScratchName;
  RETURN_IF_ERROR(RemoveTree(scratch));
  if (mkdir(scratch.c_str(), 0700) != 0) return FileError(errno, "write to the data directory", shown_dir);
  const absl::Cleanup tidy = [&scratch] { RemoveTree(scratch).IgnoreError(); };
  ASSIGN_OR_RETURN(const RecordCounts counts, BuildStore(reader, scratch, common, options));
  for (const std::string& warning : reader.warnings()) Warn("warning: " + warning);

  std::string report = fmt::format("Restored {}, as of {}\n", ShowCounts(counts), ShowTime(reader.time_ms()));
  const std::string aside = DataDir::NameForReplacedStore(data_dir);
  RETURN_IF_ERROR(PutStoreInPlace(DataDir::StorePath(scratch), DataDir::StorePath(data_dir), data_dir / aside));
  if (fs::exists(data_dir / aside)) {
    RETURN_IF_ERROR(SyncDirectory(data_dir / aside));
    report += fmt::format("The old store is in {}\n", (shown_dir / aside).string());
  }
  RETURN_IF_ERROR(SyncDirectory(data_dir));
  return Print(report);
}

}  // namespace

absl::Status Restore(const CommonOptions& common, const RestoreOptions& options) {
  ASSIGN_OR_RETURN(const File input, OpenInput(options.input));
  const fs::path data_dir = common.data_dir;
  RETURN_IF_ERROR(RefuseStoreAsDataDir(data_dir));
  // Only the last part of the path is made: more than that is missing when the path is mistyped.
  const bool created = mkdir(data_dir.c_str(), 0700) == 0;
  if (!created && errno != EEXIST) return FileError(errno, "create the data directory", data_dir);
  absl::Status status = created ? SyncDirectory(data_dir / "..") : absl::OkStatus();
  if (status.ok()) status = RestoreInto(input, common, options);
  if (!status.ok() && created) rmdir(data_dir.c_str());
  return status;
}

}  // namespace hotkv::admin
