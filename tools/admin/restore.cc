// hotkv-admin restore
#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "daemon/service/machine.h"
#include "storage/data_dir.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/store/directory.h"
#include "tools/admin/store/store_builder.h"

namespace hotkv::admin {
namespace {

namespace fs = std::filesystem;

// Whether there is a store to set aside.
absl::StatusOr<bool> FindOldStore(const fs::path& data_dir, bool force) {
  const fs::path store = DataDir::StorePath(data_dir);
  struct stat old{};
  if (lstat(store.c_str(), &old) != 0) {
    if (errno == ENOENT) return false;
    return FileError(errno, "open", store);
  }
  if (!force) {
    return absl::AlreadyExistsError(data_dir.string() + " already holds a store: --force sets it aside and goes on");
  }
  if (struct stat above{};
      S_ISLNK(old.st_mode) || (stat(data_dir.c_str(), &above) == 0 && above.st_dev != old.st_dev)) {
    return absl::FailedPreconditionError(
        store.string() + " is a link or a volume, which cannot be set aside: restore into an empty directory");
  }
  return true;
}

absl::StatusOr<RecordCounts> BuildStore(DumpReader& reader, const fs::path& scratch, const CommonOptions& common,
                                        const RestoreOptions& options) {
  Progress progress;
  StoreBuilder builder(reader, scratch);
  const auto show = [&](const RecordCounts& counts) {
    progress.Show(
        fmt::format("Reading the dump: {}, {}", ShowBytes(reader.bytes_read()), ShowCount(counts.keys, "key")));
  };
  absl::StatusOr<RecordCounts> counts = FeedDump(reader, builder, {.filtered = options.filtered, .progress = show});
  if (!counts.ok()) return counts;
  const bool cold = builder.EstimateMemory() > (options.max_memory > 0 ? options.max_memory : UsableMemoryBytes() / 2);
  absl::Status status = builder.Build(DataDir::StorePath(scratch), common.memory_bytes, cold, progress);
  if (!status.ok()) return status;
  progress.Clear();
  if (cold) Warn("the keys may need more than max_memory, so they are restored as cold keys: give hotkvd a max_disk");
  return counts;
}

// Puts the scratch directory's store in place of the old one. Returns the name of the directory that then holds the
// old one, and is a data directory in its own right.
absl::StatusOr<std::string> ReplaceStore(const fs::path& data_dir) {
  std::string name = DataDir::NameForReplacedStore(data_dir);
  // The old store must never be in the scratch directory, which anyone may remove after a crash.
  const fs::path scratch = data_dir / DataDir::kScratchName;
  if (absl::Status status = Rename(scratch, data_dir / name); !status.ok()) return status;
  absl::Status status = SyncDirectory(data_dir);
  // The two trade places in one step, since a daemon that found no store would start an empty one.
  if (status.ok()) status = ExchangeDirectories(DataDir::StorePath(data_dir / name), DataDir::StorePath(data_dir));
  // While the old store is in its place, what bears the name is the new one.
  if (!status.ok() && fs::exists(DataDir::StorePath(data_dir))) Rename(data_dir / name, scratch).IgnoreError();
  if (status.ok()) status = SyncDirectory(data_dir / name);
  if (!status.ok()) return status;
  return name;
}

absl::Status RestoreInto(const File& input, const CommonOptions& common, const RestoreOptions& options) {
  const fs::path shown_dir = common.data_dir;
  const absl::StatusOr<DataDir> lock = DataDir::Lock(shown_dir);
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError(shown_dir.string() + " is in use: stop hotkvd, or wait for the other hotkv-admin");
  }
  if (!lock.ok()) return lock.status();
  const absl::StatusOr<bool> replacing = FindOldStore(shown_dir, options.force);
  if (!replacing.ok()) return replacing.status();
  DumpReader reader(input, absl::ToUnixMillis(absl::Now()));
  if (absl::Status status = reader.ReadHeader(); !status.ok()) return status;

  const absl::StatusOr<fs::path> data_dir = BecomeOwner(shown_dir);
  if (!data_dir.ok()) return data_dir.status();
  const fs::path scratch = *data_dir / DataDir::kScratchName;
  if (absl::Status status = RemoveScratch(*data_dir); !status.ok()) return status;
  if (mkdir(scratch.c_str(), 0700) != 0) return FileError(errno, "write to the data directory", shown_dir);
  const absl::Cleanup tidy = [&data_dir] { RemoveScratch(*data_dir).IgnoreError(); };
  const absl::StatusOr<RecordCounts> counts = BuildStore(reader, scratch, common, options);
  if (!counts.ok()) return counts.status();
  for (const std::string& warning : reader.warnings()) Warn("warning: " + warning);

  std::string report = fmt::format("Restored {}, as of {}\n", ShowCounts(*counts), ShowTime(reader.time_ms()));
  if (*replacing) {
    const absl::StatusOr<std::string> aside = ReplaceStore(*data_dir);
    if (!aside.ok()) return aside.status();
    report += fmt::format("The old store is in {}\n", (shown_dir / *aside).string());
  } else if (absl::Status status = Rename(DataDir::StorePath(scratch), DataDir::StorePath(*data_dir)); !status.ok()) {
    return status;
  }
  const absl::Status synced = SyncDirectory(*data_dir);
  return synced.ok() ? Print(report) : synced;
}

}  // namespace

absl::Status Restore(const CommonOptions& common, const RestoreOptions& options) {
  const absl::StatusOr<File> input =
      options.input == "-" ? File::Duplicate(STDIN_FILENO, "standard input") : File::Open(options.input, O_RDONLY);
  if (!input.ok()) return input.status();
  const fs::path data_dir = common.data_dir;
  if (absl::Status status = RefuseStoreAsDataDir(data_dir); !status.ok()) return status;
  // Only the last part of the path is made: more than that is missing when the path is mistyped.
  const bool created = mkdir(data_dir.c_str(), 0700) == 0;
  if (!created && errno != EEXIST) return FileError(errno, "create the data directory", data_dir);
  absl::Status status = created ? SyncDirectory(data_dir / "..") : absl::OkStatus();
  if (status.ok()) status = RestoreInto(*input, common, options);
  if (!status.ok() && created) rmdir(data_dir.c_str());
  return status;
}

}  // namespace hotkv::admin
