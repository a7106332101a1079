#include "tools/admin/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

namespace hotkv::admin {
namespace {

std::atomic<const char*> partial_output = nullptr;

extern "C" void RemovePartialOutput(int signal) {
  if (const char* path = partial_output.load()) unlink(path);
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Open(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  if (path == "-") return Direct(File::Duplicate(STDOUT_FILENO, "standard output"));
  std::error_code error;
  if (const fs::file_status found = fs::status(path, error); fs::exists(found) && !fs::is_regular_file(found)) {
    return Direct(File::Open(path, O_WRONLY));
  }
  // A link stays, and the file behind it is replaced.
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return FileError(error.value(), "create", path);
  std::string partial = target.parent_path() / ".hotkv-dump-XXXXXX";
  const int descriptor = mkostemp(partial.data(), O_CLOEXEC);
  if (descriptor < 0) return FileError(errno, "create", path);
  absl::StatusOr<std::unique_ptr<OutputFile>> output = Direct(File::Duplicate(descriptor, path));
  close(descriptor);
  if (!output.ok()) {
    unlink(partial.c_str());
    return output;
  }
  (*output)->target_ = target;
  (*output)->partial_ = partial;
  partial_output = (*output)->partial_.c_str();
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    // One that the caller ignores, as nohup does, stays ignored.
    if (std::signal(signal, RemovePartialOutput) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  return output;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Direct(absl::StatusOr<File> file) {
  if (!file.ok()) return file.status();
  return std::unique_ptr<OutputFile>(new OutputFile(*std::move(file)));
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
  partial_output = nullptr;
}

absl::Status OutputFile::Commit() {
  if (partial_.empty()) return absl::OkStatus();
  if (absl::Status status = file_.Sync(); !status.ok()) return status;
  if (rename(partial_.c_str(), target_.c_str()) != 0) return FileError(errno, "create", target_);
  partial_output = nullptr;
  partial_.clear();
  return SyncDirectory(target_.parent_path());
}

}  // namespace hotkv::admin
