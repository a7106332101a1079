#include "daemon/config/file_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "daemon/config/envoy_folder.h"

namespace hotkv {
namespace {

// Not every write is followed by a close, so the wait for one has an end.
constexpr int kMostLooksUnclosed = 60;
// Nor need a change be followed by a pause: during an attack, a block list may be replaced all the time.
constexpr int kMostUnreadChanges = 10;

// Empty if it leads nowhere.
std::filesystem::path FollowLinks(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::canonical(file, ignored);
}

}  // namespace

FileWatch::~FileWatch() {
  if (inotify_ >= 0) close(inotify_);
}

void FileWatch::Watch(const Config& config) {
  Paths linked;
  for (const std::string& file : config.reloaded_files) {
    std::error_code ignored;
    if (FollowLinks(file) != std::filesystem::absolute(file, ignored).lexically_normal()) linked.emplace_back(file);
  }
  envoy_path_ = config.settings.envoy_config;
  const bool has_other_links = std::exchange(linked_files_, linked) != linked;
  last_seen_ = Look();
  // What has changed while the files were being read is still noticed.
  if (has_other_links) known_ = last_seen_;
  known_.envoy_stamp = config.envoy.stamp;
}

bool FileWatch::HasChanged() {
  const View seen = Look();
  const bool has_settled = std::exchange(last_seen_, seen) == seen;
  if (!has_settled) ++unread_changes_;
  return !IsBeingWritten() && (has_settled || unread_changes_ >= kMostUnreadChanges) && seen != known_;
}

bool FileWatch::MarkRead() {
  const View before = std::exchange(known_, Look());
  return before.link_targets != known_.link_targets;
}

bool FileWatch::ConfirmRead() {
  if (Look() != known_ && (unread_changes_ < kMostUnreadChanges || ReadEvents())) return false;
  unread_changes_ = 0;
  return true;
}

FileWatch::View FileWatch::Look() {
  View view;
  for (const std::filesystem::path& file : linked_files_) view.link_targets.push_back(FollowLinks(file));
  envoy_files_.clear();
  if (envoy_path_.empty()) return view;
  const EnvoyFolder folder = EnvoyFolder::List(envoy_path_);
  view.envoy_stamp = folder.stamp;
  ListenTo(FollowLinks(envoy_path_));
  for (const std::string& file : folder.files) {
    envoy_files_.push_back(FollowLinks(file));
    // A single file's folder is left alone, since listening to it slows every program that uses a file there.
    if (file != envoy_path_) ListenTo(envoy_files_.back().parent_path());
  }
  return view;
}

// If the system refuses, a file counts as whole once it has stayed the same.
void FileWatch::ListenTo(const std::filesystem::path& path) {
  if (inotify_ < 0) inotify_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  const int watch =
      inotify_add_watch(inotify_, path.c_str(), IN_EXCL_UNLINK | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE);
  if (watch >= 0) watched_[watch] = path;
}

bool FileWatch::ReadEvents() {
  bool is_written = false;
  std::array<char, 4096> events{};
  for (ssize_t size = 0; inotify_ >= 0 && (size = read(inotify_, events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      std::filesystem::path file = watched_[event.wd];
      if (event.len > 0) file /= at + sizeof event;
      unclosed_.erase(file);
      if ((event.mask & IN_MODIFY) != 0) {
        unclosed_[file] = 0;
        is_written |= std::ranges::count(envoy_files_, file) > 0;
      }
      if ((event.mask & IN_IGNORED) != 0) watched_.erase(event.wd);
      at += sizeof event + event.len;
    }
  }
  return is_written;
}

bool FileWatch::IsBeingWritten() {
  ReadEvents();
  for (auto& [file, looks] : unclosed_) ++looks;
  std::erase_if(unclosed_, [](const auto& entry) { return entry.second > kMostLooksUnclosed; });
  return std::ranges::any_of(envoy_files_, [this](const auto& file) { return unclosed_.contains(file); });
}

}  // namespace hotkv
