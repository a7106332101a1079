// How to reach a server or a cluster that has the module, and log in to it.
#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/net/server_url.h"
#include "daemon/net/tls.h"

namespace hotkv::cluster {

struct AccessOptions {
  // There is at least one.
  std::vector<std::string> urls;
  // If not empty, the URLs are Sentinels, and this is their name for the primary.
  std::string sentinel{};
  // For the servers. It comes before one in a URL.
  std::string password{};
  std::string ca_file{};
  std::string cert_file{};
  std::string key_file{};
};

struct Access {
  // An error is about the options, and holds no password.
  static absl::StatusOr<Access> Of(const AccessOptions& options);

  // For what may keep a connection busy: there is time for two WAITs.
  uint64_t slow_timeout_ms() const { return std::max<uint64_t>(timeout_ms, 3500); }

  std::vector<ServerAddress> seeds{};
  std::string sentinel{};
  ServerUrl server_login{};
  ServerUrl sentinel_login{};
  std::optional<TlsContext> tls{};
  uint64_t timeout_ms = 0;
  // Otherwise any server will do, and a user who may run little.
  bool needs_module = true;
};

// The commands with which a connection starts.
class Greeting {
 public:
  Greeting(const Access& access, const ServerAddress& to);

  const std::string& request() const { return request_; }
  bool IsLastReply(size_t index, std::string_view reply) const;
  // What the reply to one of them says against the server, as the rest of a sentence about it; empty if nothing.
  std::string FindObjection(size_t index, std::string_view reply) const;

 private:
  void Add(std::initializer_list<std::string_view> words);

  bool to_sentinel_;
  std::string request_;
  std::vector<std::string_view> names_;
};

}  // namespace hotkv::cluster
