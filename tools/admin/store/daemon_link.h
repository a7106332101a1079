#pragma once

#include <absl/status/statusor.h>
#include <hiredis/hiredis.h>

#include <filesystem>
#include <memory>
#include <string>

namespace hotkv::admin {

// A connection to the daemon that runs in a data directory. daemon/control/requests.h says what may be asked.
class DaemonLink {
 public:
  // For a directory whose lock is taken. Unavailable if what holds it does not listen.
  static absl::StatusOr<DaemonLink> Connect(const std::filesystem::path& data_dir);

  // Waits for the reply, however long the work takes.
  absl::StatusOr<std::string> Ask(const char* request);

 private:
  struct Free {
    void operator()(redisContext* context) const;
  };

  explicit DaemonLink(redisContext* context) : context_(context) {}

  std::unique_ptr<redisContext, Free> context_;
};

}  // namespace hotkv::admin
