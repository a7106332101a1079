#include "tools/admin/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

#include "limiter/base/status_macros.h"

namespace hotkv::admin {
namespace {

namespace fs = std::filesystem;

// A partial file's name is this and six more characters. Its writer holds a lock on it.
constexpr std::string_view kPartialPrefix = ".hotkv-dump-";
constexpr std::string_view kPartialPattern = "XXXXXX";

std::atomic<const char*> partial_output = nullptr;

extern "C" void RemovePartialOutput(int signal) {
  if (const char* path = partial_output.load()) unlink(path);
  std::signal(signal, SIG_DFL);
  raise(signal);
}

struct stat StatusOfOpen(const File& file) {
  struct stat status{};
  fstat(file.descriptor(), &status);
  return status;
}

// The only path by which a user without privileges can give a name to a file that has none.
std::string PathOfOpen(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

void RemoveAbandonedPartials(const fs::path& directory) {
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kPartialPrefix) || name.size() != kPartialPrefix.size() + kPartialPattern.size()) continue;
    if (!fs::is_regular_file(entry->symlink_status(error))) continue;
    // NFS locks only a file that is open for writing.
    const absl::StatusOr<File> file = File::Open(entry->path(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    if (file.ok() && StatusOfOpen(*file).st_uid == geteuid() && flock(file->descriptor(), LOCK_EX | LOCK_NB) == 0) {
      unlink(entry->path().c_str());
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Open(const fs::path& path) {
  if (path == "-") return Direct(File::Duplicate(STDOUT_FILENO, "standard output"));
  std::error_code error;
  if (const fs::file_status found = fs::status(path, error); fs::exists(found) && !fs::is_regular_file(found)) {
    return Direct(File::Open(path, O_WRONLY));
  }
  // A link stays, and the file behind it is replaced.
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return FileError(error.value(), "create", path);
  RemoveAbandonedPartials(target.parent_path());
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    // One that the caller ignores, as nohup does, stays ignored.
    if (std::signal(signal, RemovePartialOutput) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  const absl::StatusOr<File> unnamed = File::Open(target.parent_path(), O_TMPFILE | O_WRONLY);
  const bool can_be_named = unnamed.ok() && access(PathOfOpen(*unnamed).c_str(), F_OK) == 0;
  absl::StatusOr<std::unique_ptr<OutputFile>> output =
      can_be_named ? Direct(File::Duplicate(unnamed->descriptor(), path)) : Hidden(target.parent_path(), path);
  if (output.ok()) (*output)->target_ = target;
  return output;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Direct(absl::StatusOr<File> file) {
  if (!file.ok()) return file.status();
  return std::unique_ptr<OutputFile>(new OutputFile(*std::move(file)));
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Hidden(const fs::path& directory, const fs::path& shown) {
  while (true) {
    std::string partial = directory / fmt::format("{}{}", kPartialPrefix, kPartialPattern);
    const int descriptor = mkostemp(partial.data(), O_CLOEXEC);
    if (descriptor < 0) return FileError(errno, "create", shown);
    std::unique_ptr<OutputFile> output(new OutputFile(File(descriptor, shown)));
    output->SetPartial(partial);
    // Where locks do not work, no other dump gets one either, and so none removes this file.
    flock(output->file_.descriptor(), LOCK_EX);
    // Another dump may have taken it for abandoned before it was locked.
    if (access(partial.c_str(), F_OK) == 0) return output;
  }
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
  SetPartial({});
}

bool OutputFile::leaves_terminal_free() const { return lseek(file_.descriptor(), 0, SEEK_CUR) >= 0; }

absl::Status OutputFile::Commit() {
  if (target_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(file_.Sync());
  if (partial_.empty()) RETURN_IF_ERROR(Link());
  if (!partial_.empty() && rename(partial_.c_str(), target_.c_str()) != 0) return FileError(errno, "create", target_);
  SetPartial({});
  return SyncDirectory(target_.parent_path());
}

absl::Status OutputFile::Link() {
  const auto link_as = [source = PathOfOpen(file_)](const fs::path& name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (link_as(target_)) return absl::OkStatus();
  // A link cannot replace a file, so that takes a hidden name for a moment.
  flock(file_.descriptor(), LOCK_EX);
  int error = EEXIST;
  for (unsigned number = 0; error == EEXIST; ++number) {
    const fs::path partial = target_.parent_path() / fmt::format("{}{:06}", kPartialPrefix, number);
    error = link_as(partial) ? 0 : errno;
    if (error == 0) SetPartial(partial);
  }
  return error == 0 ? absl::OkStatus() : FileError(error, "create", target_);
}

void OutputFile::SetPartial(const fs::path& path) {
  partial_output = nullptr;
  partial_ = path;
  if (!partial_.empty()) partial_output = partial_.c_str();
}

}  // namespace hotkv::admin
