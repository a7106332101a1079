// The commands of hotkv-admin. Each prints its own result; main.cc prints an error and picks the exit code.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/net/server_url.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

// Of servers with the module, which take the place of the data directory if there is a URL.
struct ServerOptions {
  std::string url;
  std::string sentinel;
  std::string prefix;
  size_t partitions = 1;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
};

struct CommonOptions {
  std::string data_dir;
  ServerOptions server;
  // For the keys of one pass. The rest of the process takes up to about 100 MiB more.
  size_t memory_bytes = size_t{64} << 20;
};

struct DumpOptions {
  std::string output = "-";
  // Empty means all.
  std::vector<std::string> limiters;
  bool definitions_only = false;
  bool without_assignments = false;
  bool skips_damage = false;
};

struct RestoreOptions {
  std::string input;
  bool force = false;
  bool filtered = false;
  // Keys that would take more are restored as cold ones. With 0 it is what the daemon takes by default.
  size_t max_memory = 0;
  // If there are any, only these are restored, and all others stay as they are. With a new name there is one.
  std::vector<std::string> limiters;
  std::optional<std::string> new_name;
};

struct CopyOptions {
  std::string from;
  std::string to;
};

struct ImportOptions {
  std::string input;
  std::vector<std::string> limiters;
  // Empty if the user has not said.
  std::optional<bool> hashes_keys;
};

struct UsageOptions {
  std::string output = "-";
  std::string limiter;
  int64_t periods_ago = 0;
  // If either is given, they take its place. Each has passed ParseMoment.
  std::string from;
  std::string to;
  int64_t least_percent = 0;
  // Or "jsonl".
  std::string format = "csv";
};

struct EventsOptions {
  // Options of RATELIMIT.EVENTS, each with its value.
  std::map<std::string, std::string> filters;
  int64_t count = INT64_MAX;
  bool follows = false;
  std::string cursor_file;
  // If not empty, events are posted there, and not printed.
  std::string post_url;
  std::string secret_file;
  int64_t timeout_s = 30;
};

struct PingOptions {
  // It counts if there is neither a data directory nor a URL.
  ServerAddress address = {.host = "127.0.0.1"};
  // How long to keep asking.
  int wait_seconds = 0;
};

enum class Verdict : uint8_t { kNoChange, kChange, kRefusal };

absl::StatusOr<Verdict> Diff(const CommonOptions& common, const std::string& file);
absl::Status Dump(const CommonOptions& common, const DumpOptions& options);
absl::Status Restore(const CommonOptions& common, const RestoreOptions& options);
absl::Status Copy(const CommonOptions& common, const CopyOptions& options);
absl::Status Import(const CommonOptions& common, const ImportOptions& options);
absl::Status ReportUsage(const CommonOptions& common, const UsageOptions& options);
absl::Status Compact(const CommonOptions& common);
absl::Status Verify(const CommonOptions& common);
absl::Status Info(const CommonOptions& common, bool as_json);
absl::Status ReadEvents(const ServerOptions& server, const EventsOptions& options);
absl::Status Ping(const CommonOptions& common, const PingOptions& options);

}  // namespace hotkv::admin
