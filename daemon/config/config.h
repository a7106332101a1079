// What the operator asked for. etc/hotkv.toml explains each setting.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/commands/command_info.h"
#include "daemon/rules/declared_gate.h"
#include "daemon/rules/descriptors.h"
#include "limiter/events/event_index.h"
#include "limiter/policy/policy.h"
#include "limiter/scope.h"

namespace hotkv {

// The values here are the defaults. settings.cc gives each its name and range.
struct Settings {
  std::vector<std::string> bind = {"127.0.0.1"};
  int64_t port = 6379;
  std::string unix_socket;
  std::string unix_socket_access = "group";
  int64_t max_clients = 10'000;
  int64_t idle_timeout_seconds = 0;
  int64_t loading_wait_ms = 5000;
  bool protected_mode = true;
  // 0 stands for "auto".
  int64_t io_threads = 1;

  std::string data_dir = "./hotkv-data";
  std::string durability = "write_behind";

  std::vector<std::string> cluster_urls;
  std::string cluster_sentinel;
  std::string cluster_password_file;
  std::string cluster_ca_file;
  std::string cluster_cert_file;
  std::string cluster_key_file;
  std::string cluster_prefix = "{hotkv}";
  int64_t cluster_partitions = 1;
  int64_t cluster_timeout_ms = 250;
  int64_t cluster_revision = 0;

  int64_t max_limiters = 10'000;
  // 0 stands for half of what the machine has.
  int64_t max_memory = 0;
  int64_t hash_keys_over = kPlainKeyBytes;
  // 0 keeps all keys in memory.
  int64_t max_disk = 0;
  bool direct_reads = false;

  int64_t events_retention_ms = EventRetention().age_ms;
  int64_t events_max_size = EventRetention().bytes;

  int64_t tls_port = 0;
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_client_ca_file;

  int64_t http_port = 0;
  int64_t http_tls_port = 0;
  int64_t http_report_port = 0;
  // Empty stands for `bind`.
  std::vector<std::string> http_bind;
  int64_t http_max_clients = 4096;
  std::vector<std::string> trusted_proxies = {"127.0.0.0/8", "::1"};

  int64_t envoy_port = 0;
  int64_t envoy_tls_port = 0;
  // Empty stands for `bind`.
  std::vector<std::string> envoy_bind;
  int64_t envoy_max_clients = 1024;
  std::string envoy_config;
  std::string envoy_charge = "always";
  std::string envoy_on_error = "approximate";
  bool envoy_hash_secrets = true;

  std::string log_level = "info";
  std::string log_format = "text";
  std::string log_file;
  std::string log_audit_file;
  int64_t log_max_size = int64_t{16} << 20;
  int64_t log_max_files = 5;

  size_t plain_key_bytes() const { return static_cast<size_t>(hash_keys_over); }
  EventRetention event_retention() const { return {events_retention_ms, events_max_size}; }
  bool has_cluster() const { return !cluster_urls.empty(); }
  bool serves_http() const { return http_port != 0 || http_tls_port != 0; }
  bool serves_envoy() const { return envoy_port != 0 || envoy_tls_port != 0; }
};

struct DeclaredLimiter {
  std::string name;
  Policy policy;
  // "file:line", for errors that show only against the store.
  std::string place{};
};

struct DeclaredUser {
  std::string name;
  std::string password;
  Role role = Role::kRead;
  Scope scope{};
};

// What the files of envoy.config say, beside the limiters that they declare.
struct DeclaredEnvoy {
  // Null without such files.
  std::shared_ptr<const rules::Domains> domains;
  // Those that descriptors name in place of a rate_limit, each with the first place that does.
  std::map<std::string, std::string, std::less<>> named_limiters;
  // Those that the files declare, each with its domain and then the key of each level.
  std::map<std::string, std::vector<std::string>, std::less<>> levels_of_limiters;
  // Those whose keys may be digests, because they are secrets.
  std::set<std::string, std::less<>> hashed_limiters;
  // Each limit by its path, on one line, for the audit trail.
  std::map<std::string, std::string> limit_texts;
  // That of the EnvoyFolder, from before its files were read.
  std::string stamp;
};

struct Config {
  // Empty if there is none.
  std::string file;
  Settings settings;
  // As they were read, before anything was fitted to the machine or kept until a restart.
  Settings asked{};
  // These two are by the settings' full names: the flag or variable that has set one, and a path as the file has it.
  std::map<std::string, std::string> flagged{};
  std::map<std::string, std::string> written_paths{};
  bool gives_hash_keys_over = false;
  bool gives_hash_secrets = false;
  std::vector<DeclaredLimiter> limiters;
  std::vector<DeclaredUser> users;
  // By user, of those with a password_env.
  std::map<std::string, std::string> password_variables{};
  // From cluster.password_file.
  std::string cluster_password;
  std::vector<DeclaredGate> gates;
  // The table of each gate by its name, on one line, for the audit trail.
  std::map<std::string, std::string> gate_texts;
  // Tells whether a file that a user or a gate names is another, by a phrase for that file.
  std::map<std::string, std::string> file_texts{};
  DeclaredEnvoy envoy;
  // All that a reload reads again, by the paths that were given.
  std::vector<std::string> reloaded_files;
  // About values that are valid but probably mistakes. Each is one line, and holds no password.
  std::vector<std::string> warnings;
};

}  // namespace hotkv
