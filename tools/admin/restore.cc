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
#include "tools/admin/loading/restore_limiters.h"
#include "tools/admin/loading/stopped_store.h"
#include "tools/admin/store/directory.h"
#include "tools/admin/store/store_builder.h"

namespace hotkv::admin {
namespace {

namespace fs = std::filesystem;

// Keeps only the names, in place of a dump that will not be restored.
struct LimiterNames final : DumpSink {
  absl::Status AddLimiter(const LimiterLine& limiter) override {
    lines.push_back(limiter);
    return absl::OkStatus();
  }
  absl::Status AddKeyRecord(const KeyPlace& /*place*/, const KeyRecord& /*record*/) override {
    return absl::OkStatus();
  }

  std::vector<LimiterLine> lines;
};

// Those that the store has and the dump lacks. A store that cannot be read is a good reason for a restore.
std::vector<std::string> FindRemoved(const fs::path& data_dir, const std::vector<LimiterLine>& restored) {
  const auto store = RocksStore::Open(DataDir::StorePath(data_dir), RocksStore::Mode::kReadOnly);
  const auto loaded = store.ok() ? Recover(**store, {.last_hash = 0, .without_keys = true}) : store.status();
  if (!loaded.ok()) return {};
  for (const LimiterLine& line : restored) {
    if (Limiter* kept = loaded->registry->Find(line.name)) loaded->registry->Drop(*kept, Operation::Unsaved({}));
  }
  return loaded->registry->Names();
}

class Restorer {
 public:
  Restorer(const File& input, const CommonOptions& common, const RestoreOptions& options)
      : common_(common), options_(options), reader_(input, absl::ToUnixMillis(absl::Now())) {}

  absl::Status IntoLive() {
    RETURN_IF_ERROR(reader_.ReadHeader());
    // A wrong address or password should not have to wait for a long dump to be read.
    ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> link, ServerLink::Open(common_));
    if (!common_.server.prefix.empty() || common_.server.partitions > 1) RETURN_IF_ERROR(link->ListLimiters().status());
    SpilledDump dump(reader_, fs::temp_directory_path());
    RETURN_IF_ERROR(Read(dump));
    LiveTarget target(*link);
    return Replace(dump, target);
  }

  absl::Status IntoDirectory() {
    const fs::path shown_dir = common_.data_dir;
    const absl::StatusOr<DataDir> lock = DataDir::Lock(shown_dir);
    if (absl::IsUnavailable(lock.status())) {
      if (!options_.limiters.empty()) return IntoLive();
      return absl::UnavailableError(shown_dir.string() +
                                    " is in use: stop hotkvd, or wait for the other hotkv-admin. With --limiter NAME, "
                                    "one limiter can be restored while hotkvd runs");
    }
    if (!lock.ok()) return lock.status();
    ASSIGN_OR_RETURN(const bool has_store, CheckOldStore(*lock));
    const bool keeps_store = has_store && !options_.limiters.empty();
    if (keeps_store) RETURN_IF_ERROR(FindStore(shown_dir).status());
    RETURN_IF_ERROR(reader_.ReadHeader());

    ASSIGN_OR_RETURN(const fs::path data_dir, BecomeOwner(shown_dir));
    const fs::path scratch = data_dir / DataDir::kScratchName;
    RETURN_IF_ERROR(RemoveTree(scratch));
    if (mkdir(scratch.c_str(), 0700) != 0) return FileError(errno, "write to the data directory", shown_dir);
    const absl::Cleanup tidy = [&scratch] { RemoveTree(scratch).IgnoreError(); };
    SpilledDump dump(reader_, scratch);
    RETURN_IF_ERROR(Read(dump));
    const bool cold = dump.EstimateMemory() > (options_.max_memory > 0 ? options_.max_memory : UsableMemoryBytes() / 2);
    if (cold) Warn("the keys may need more than max_memory, so they are restored as cold keys: give hotkvd a max_disk");
    if (!keeps_store) return ReplaceStore(dump, data_dir, cold);
    const auto store = StoppedStore::Open(data_dir, cold);
    return store.ok() ? Replace(dump, **store) : BlameStore(shown_dir, store.status());
  }

 private:
  // Whether there is a store. It fails if that has to be set aside, and may not or cannot be.
  absl::StatusOr<bool> CheckOldStore(const DataDir& data_dir) {
    const fs::path store = data_dir.store_path();
    struct stat old{};
    if (lstat(store.c_str(), &old) != 0)
      return errno == ENOENT ? absl::StatusOr<bool>(false) : FileError(errno, "open", store);
    if (!options_.limiters.empty()) return true;
    if (!options_.force) {
      std::string refusal = data_dir.path().string() + " already holds a store: --force sets it aside and goes on";
      LimiterNames names;
      const bool is_read = reader_.ReadHeader().ok() && Read(names).ok();
      if (const auto removed = is_read ? FindRemoved(data_dir.path(), names.lines) : std::vector<std::string>();
          !removed.empty()) {
        refusal += fmt::format(". That would remove {}, which the dump lacks: --limiter NAME replaces only one",
                               ShowLimiters(removed));
      }
      return absl::AlreadyExistsError(refusal);
    }
    if (S_ISLNK(old.st_mode) || data_dir.StoreIsVolume()) {
      return absl::FailedPreconditionError(
          store.string() + " is a link or a volume, which cannot be set aside: restore into an empty directory");
    }
    return true;
  }

  absl::Status Read(DumpSink& sink) {
    Progress progress;
    FeedOptions feed = {.filtered = options_.filtered};
    for (const std::string& name : options_.limiters) feed.chosen[name] = options_.new_name.value_or(name);
    feed.progress = [&](const RecordCounts& counts) {
      progress.Show(
          fmt::format("Reading the dump: {}, {}", ShowBytes(reader_.bytes_read()), ShowCount(counts.keys, "key")));
    };
    ASSIGN_OR_RETURN(counts_, FeedDump(reader_, sink, feed));
    return absl::OkStatus();
  }

  absl::Status Report(const std::string& more) const {
    for (const std::string& warning : reader_.warnings()) Warn("warning: " + warning);
    return Print(fmt::format("Restored {}, as of {}\n{}", ShowCounts(counts_), ShowTime(reader_.time_ms()), more));
  }

  absl::Status Replace(SpilledDump& dump, LoadTarget& target) const {
    const bool may_replace = options_.force || !options_.limiters.empty();
    ASSIGN_OR_RETURN(const auto replaced, RestoreLimiters(dump, target, may_replace, common_.memory_bytes));
    return Report(replaced.empty() ? "" : fmt::format("Replaced {}\n", ShowLimiters(replaced)));
  }

  absl::Status ReplaceStore(SpilledDump& dump, const fs::path& data_dir, bool cold) const {
    const fs::path built = DataDir::StorePath(data_dir / DataDir::kScratchName);
    RETURN_IF_ERROR(BuildStore(dump, built, common_.memory_bytes, cold));
    const std::vector<std::string> removed = FindRemoved(data_dir, dump.limiters());
    std::string more = removed.empty() ? "" : fmt::format("Removed {}, which the dump lacks\n", ShowLimiters(removed));
    const std::string aside = DataDir::NameForReplacedStore(data_dir);
    RETURN_IF_ERROR(PutStoreInPlace(built, DataDir::StorePath(data_dir), data_dir / aside));
    if (fs::exists(data_dir / aside)) {
      RETURN_IF_ERROR(SyncDirectory(data_dir / aside));
      more += fmt::format("The old store is in {}\n", (fs::path(common_.data_dir) / aside).string());
    }
    RETURN_IF_ERROR(SyncDirectory(data_dir));
    return Report(more);
  }

  const CommonOptions& common_;
  const RestoreOptions& options_;
  DumpReader reader_;
  RecordCounts counts_;
};

}  // namespace

absl::Status Restore(const CommonOptions& common, const RestoreOptions& options) {
  ASSIGN_OR_RETURN(const File input, OpenInput(options.input));
  Restorer restorer(input, common, options);
  if (!common.server.url.empty()) return restorer.IntoLive();
  const fs::path data_dir = common.data_dir;
  RETURN_IF_ERROR(RefuseStoreAsDataDir(data_dir));
  // Only the last part of the path is made: more than that is missing when the path is mistyped.
  const bool created = mkdir(data_dir.c_str(), 0700) == 0;
  if (!created && errno != EEXIST) return FileError(errno, "create the data directory", data_dir);
  absl::Status status = created ? SyncDirectory(data_dir / "..") : absl::OkStatus();
  if (status.ok()) status = restorer.IntoDirectory();
  if (!status.ok() && created) rmdir(data_dir.c_str());
  return status;
}

}  // namespace hotkv::admin
