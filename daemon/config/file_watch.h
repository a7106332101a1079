#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "daemon/config/config.h"

namespace hotkv {

// Notices any change among Envoy's files. Of the config's other files, it notices only when a symbolic link on the way
// to one is pointed elsewhere, which is how Kubernetes and certbot deliver a new version.
class FileWatch {
 public:
  FileWatch() = default;
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  // The config has just been read.
  void Watch(const Config& config);
  // Call it about once a second. It is true once a change has lasted from one look to the next, so that a certificate
  // and its key have both arrived, or once changes have kept coming for long. It is false while somebody is writing one
  // of Envoy's files, and otherwise stays true until MarkRead.
  bool HasChanged();
  // Comes just before the files are read. True if a link to one that is not Envoy's has moved since the last time.
  bool MarkRead();
  // Nothing has changed since then. If changes keep coming, it is enough that no file has been written in place.
  bool ConfirmRead();

 private:
  using Paths = std::vector<std::filesystem::path>;
  struct View {
    Paths link_targets;
    std::string envoy_stamp;

    bool operator==(const View&) const = default;
  };

  View Look();
  // Asks the system to tell of writes to that file, or in that folder.
  void ListenTo(const std::filesystem::path& path);
  // True if one of Envoy's files has been written in place since the last call.
  bool ReadEvents();
  bool IsBeingWritten();

  Paths linked_files_;
  std::string envoy_path_;
  // As of the last look, with their links followed.
  Paths envoy_files_;
  View known_;
  View last_seen_;
  // The looks that have found something new since the last read that was confirmed.
  int unread_changes_ = 0;
  int inotify_ = -1;
  std::map<int, std::filesystem::path> watched_;
  // The files that were written and not yet closed, each with the number of looks since.
  std::map<std::filesystem::path, int> unclosed_;
};

}  // namespace hotkv
