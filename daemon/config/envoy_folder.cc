#include "daemon/config/envoy_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "limiter/base/text.h"

namespace hotkv {
namespace {

bool HasNameOfLimits(const std::filesystem::path& file) {
  const std::string extension = file.extension();
  if (extension.empty()) return !file.native().ends_with('~') && !file.native().ends_with('#');
  return EqualsIgnoringCase(extension, ".yaml") || EqualsIgnoringCase(extension, ".yml");
}

void AddFilesIn(const std::string& path, EnvoyFolder& folder) {
  namespace fs = std::filesystem;
  // A ConfigMap's subfolders are links.
  for (fs::recursive_directory_iterator at(path, fs::directory_options::follow_directory_symlink); at != fs::end(at);
       ++at) {
    // Kubernetes keeps a mounted ConfigMap's versions in hidden folders.
    if (at->path().filename().native().starts_with('.')) {
      at.disable_recursion_pending();
    } else if (!at->is_directory()) {
      (HasNameOfLimits(at->path()) && !at->is_other() ? folder.files : folder.passed_over).push_back(at->path());
    }
  }
}

}  // namespace

EnvoyFolder EnvoyFolder::List(const std::string& path) {
  EnvoyFolder folder;
  try {
    std::filesystem::is_directory(path) ? AddFilesIn(path, folder) : folder.files.push_back(path);
  } catch (const std::filesystem::filesystem_error& error) {
    folder.stamp = folder.error = error.code().message();
  }
  std::ranges::sort(folder.files);
  for (const std::string& file : folder.files) {
    struct stat facts = {};
    stat(file.c_str(), &facts);
    folder.stamp +=
        fmt::format("{} {} {} {}.{}\n", file, facts.st_ino, facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
  }
  return folder;
}

}  // namespace hotkv
