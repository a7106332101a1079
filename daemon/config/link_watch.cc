#include "daemon/config/link_watch.h"

#include <utility>

namespace hotkv {
namespace {

// Empty if it leads nowhere.
std::filesystem::path FollowLinks(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::canonical(file, ignored);
}

}  // namespace

void LinkWatch::Watch(const std::vector<std::string>& files) {
  Paths linked;
  for (const std::string& file : files) {
    std::error_code ignored;
    if (FollowLinks(file) != std::filesystem::absolute(file, ignored).lexically_normal()) linked.emplace_back(file);
  }
  // A link that has moved on while the files were being read is then still noticed.
  if (linked == linked_files_) return;
  linked_files_ = std::move(linked);
  known_ = last_seen_ = FollowAll();
}

bool LinkWatch::HasMoved(uint64_t now_ms) {
  if (linked_files_.empty() || now_ms < next_look_ms_) return false;
  next_look_ms_ = now_ms + 1000;
  const Paths seen = FollowAll();
  if (std::exchange(last_seen_, seen) != seen) return false;
  return std::exchange(known_, seen) != seen;
}

LinkWatch::Paths LinkWatch::FollowAll() const {
  Paths targets;
  targets.reserve(linked_files_.size());
  for (const std::filesystem::path& file : linked_files_) targets.push_back(FollowLinks(file));
  return targets;
}

}  // namespace hotkv
