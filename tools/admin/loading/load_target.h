// Where the steps of a restore, a copy and an import go, and how keys are cut into slices for them.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <string_view>

#include "daemon/commands/loading/load_messages.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {

class LoadTarget {
 public:
  LoadTarget() = default;
  LoadTarget(const LoadTarget&) = delete;
  LoadTarget& operator=(const LoadTarget&) = delete;
  virtual ~LoadTarget() = default;

  // Runs RATELIMIT.LOAD. It is AlreadyExists if the name is taken and may not be replaced.
  absl::StatusOr<LoadAnswer> Load(const std::string& name, size_t partition, const LoadMessage& message,
                                  std::string_view slice = {});

 private:
  virtual absl::StatusOr<ReplyValue> Send(const std::string& name, size_t partition, const LoadMessage& message,
                                          std::string_view slice) = 0;
};

// A running daemon, or servers. Each step is on the disk, or on the replicas, before the next is sent.
class LiveTarget final : public LoadTarget {
 public:
  explicit LiveTarget(ServerLink& link) : link_(link) {}

 private:
  absl::StatusOr<ReplyValue> Send(const std::string& name, size_t partition, const LoadMessage& message,
                                  std::string_view slice) override;

  ServerLink& link_;
};

class Slicer {
 public:
  explicit Slicer(std::function<absl::Status(std::string_view slice)> send) : send_(std::move(send)) {}

  // It does nothing once a slice has failed.
  void Add(std::string_view key, std::string_view record);
  // Sends what is left, and gives the first failure.
  absl::Status Flush();
  const absl::Status& status() const { return status_; }

 private:
  std::function<absl::Status(std::string_view)> send_;
  ByteBuffer slice_;
  size_t keys_ = 0;
  absl::Status status_;
};

}  // namespace hotkv::admin
