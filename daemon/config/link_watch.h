#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace hotkv {

// Notices when a symbolic link on the way to one of some files is pointed elsewhere. That is how Kubernetes and certbot
// deliver a new version, and unlike a file that is being edited, it is never half written.
class LinkWatch {
 public:
  // Paths without a link are never looked at again.
  void Watch(const std::vector<std::string>& files);
  // It looks at most once a second. True once for each change, after that has lasted from one look to the next, so that
  // a certificate and its key have both arrived.
  bool HasMoved(uint64_t now_ms);

 private:
  using Paths = std::vector<std::filesystem::path>;

  Paths FollowAll() const;

  Paths linked_files_;
  Paths known_;
  Paths last_seen_;
  uint64_t next_look_ms_ = 0;
};

}  // namespace hotkv
