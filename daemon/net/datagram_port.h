#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/net/loop.h"

namespace hotkv {

// Receives UDP datagrams on the loop, and answers none.
class DatagramPort {
 public:
  using Receiver = std::function<void(std::string_view sender_ip, std::string_view bytes)>;

  DatagramPort(Loop& loop, Receiver receiver);
  ~DatagramPort();

  // Adds an address, and returns it for the log.
  absl::StatusOr<std::string> Listen(const std::string& host, int port);

 private:
  struct Parts;

  Loop& loop_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hotkv
