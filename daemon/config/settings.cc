#include "daemon/config/settings.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/net/server_url.h"
#include "daemon/rules/ip_address.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"
#include "limiter/partition.h"

namespace hotkv {
namespace {

using enum Setting::Takes;
using Boolean = Setting::Boolean;
using Choice = Setting::Choice;
using Integer = Setting::Integer;
using List = Setting::List;
using Path = Setting::Path;
using Size = Setting::Size;
using Text = Setting::Text;
using Time = Setting::Time;

constexpr int64_t kLastPort = 65535;
constexpr TimeRange kIdleTimeouts = {.least_ms = 0, .most_ms = 1'000'000'000 * kSecondMs, .unit_ms = kSecondMs};
constexpr TimeRange kLoadingWaits = {.least_ms = 0, .most_ms = 60 * kMinuteMs};
constexpr TimeRange kClusterTimeouts = {.least_ms = 1, .most_ms = kMinuteMs};
constexpr TimeRange kEventRetentions = {.least_ms = kMinuteMs, .most_ms = kMaxWindowMs};
constexpr Choices kSocketAccesses("owner user|group|all everyone anyone world");
constexpr Choices kDurabilities("write_behind async|always sync fsync");
constexpr Choices kChargings("always|if_allowed");
constexpr Choices kEnvoyErrorAnswers("approximate approx|fail error");
constexpr Choices kLogLevels(
    "debug verbose trace|info information notice|warn warning warnings|error err errors|off none");
constexpr Choices kLogFormats("text plain txt|json jsonl ndjson");

constexpr auto kSettings = std::to_array<Setting>({
    {"server", "bind", List{&Settings::bind}, kRestart, "--bind", "Addresses to listen on"},
    {"server", "port", Integer{&Settings::port, 0, kLastPort}, kRestart, "--port", "TCP port; 0 for none"},
    {"server", "unix_socket", Path{&Settings::unix_socket}, kRestart, "--unix-socket", "Also listen on this socket"},
    {"server", "unix_socket_access", Choice{&Settings::unix_socket_access, kSocketAccesses}, kRestart},
    {"server", "max_clients", Integer{&Settings::max_clients, 1, 1'000'000}, kReload},
    {"server", "idle_timeout_seconds", Time{&Settings::idle_timeout_seconds, kIdleTimeouts}, kReload},
    {"server", "loading_wait", Time{&Settings::loading_wait_ms, kLoadingWaits, /*least_likely_ms=*/100}, kRestart,
     "--loading-wait", "How long a request waits for the store to load, in ms or as a time such as 30s"},
    {"server", "protected_mode", Boolean{&Settings::protected_mode}, kReload, "--protected-mode",
     "With no users, serve only this host"},
    {"server", "io_threads", Integer{&Settings::io_threads, 1, 64, /*may_be_auto=*/true}, kRestart, "--io-threads",
     "Threads that serve clients, or auto to go by the CPUs"},
    {"storage", "data_dir", Path{&Settings::data_dir}, kRestart, "--data-dir", "Where the store is kept"},
    {"storage", "durability", Choice{&Settings::durability, kDurabilities}, kReload, "--durability",
     "With always, a reply waits until its charge is on the disk"},
    {"storage", "max_disk", Size{&Settings::max_disk, 0, /*least_likely=*/1 << 20}, kReload, "--max-disk",
     "Cap on the cold keys that leave memory for the disk, such as 20GiB; 0 keeps all in memory"},
    {"storage", "direct_reads", Boolean{&Settings::direct_reads}, kRestart},
    {"cluster", "url", List{&Settings::cluster_urls, List::Items::kServerUrls}, kRestart, "--cluster-url",
     "Keep the limiters in these Valkey or Redis servers, and store nothing"},
    {"cluster", "sentinel", Text{&Settings::cluster_sentinel}, kRestart},
    {"cluster", "password_file", Path{&Settings::cluster_password_file}, kRestart},
    {"cluster", "ca_file", Path{&Settings::cluster_ca_file}, kRestart},
    {"cluster", "cert_file", Path{&Settings::cluster_cert_file}, kRestart},
    {"cluster", "key_file", Path{&Settings::cluster_key_file}, kRestart},
    {"cluster", "prefix", Text{&Settings::cluster_prefix}, kRestart},
    {"cluster", "partitions", Integer{&Settings::cluster_partitions, 1, kMaxPartitions}, kRestart},
    {"cluster", "timeout", Time{&Settings::cluster_timeout_ms, kClusterTimeouts, /*least_likely_ms=*/20}, kRestart},
    {"cluster", "revision", Integer{&Settings::cluster_revision, 0, kMaxInteger}, kReload},
    {"ratelimit", "max_limiters", Integer{&Settings::max_limiters, 1, 1'000'000}, kReload},
    {"ratelimit", "hash_keys_over", Integer{&Settings::hash_keys_over, kPlainKeyBytes, kMaxKeyBytes}, kReload},
    {"ratelimit", "max_memory", Size{&Settings::max_memory, 0, /*least_likely=*/1 << 20}, kReload, "--max-memory",
     "Cap on limiter state, such as 512MiB; 0 for half of the machine's memory"},
    {"events", "retention", Time{&Settings::events_retention_ms, kEventRetentions}, kReload},
    {"events", "max_size", Size{&Settings::events_max_size, 0, /*least_likely=*/1 << 20}, kReload},
    {"tls", "port", Integer{&Settings::tls_port, 0, kLastPort}, kRestart},
    {"tls", "cert_file", Path{&Settings::tls_cert_file}, kReload},
    {"tls", "key_file", Path{&Settings::tls_key_file}, kReload},
    {"tls", "client_ca_file", Path{&Settings::tls_client_ca_file}, kReload},
    {"http", "port", Integer{&Settings::http_port, 0, kLastPort}, kRestart, "--http-port",
     "Port for gates, metrics and the status page; 0 for none"},
    {"http", "tls_port", Integer{&Settings::http_tls_port, 0, kLastPort}, kRestart},
    {"http", "report_port", Integer{&Settings::http_report_port, 0, kLastPort}, kRestart},
    {"http", "bind", List{&Settings::http_bind}, kRestart},
    {"http", "max_clients", Integer{&Settings::http_max_clients, 1, 1'000'000}, kReload},
    {"http", "trusted_proxies", List{&Settings::trusted_proxies, List::Items::kNetworks}, kReload, "--trusted-proxies",
     "The addresses and networks that may call a gate"},
    {"envoy", "port", Integer{&Settings::envoy_port, 0, kLastPort}, kRestart},
    {"envoy", "tls_port", Integer{&Settings::envoy_tls_port, 0, kLastPort}, kRestart},
    {"envoy", "bind", List{&Settings::envoy_bind}, kRestart},
    {"envoy", "max_clients", Integer{&Settings::envoy_max_clients, 1, 1'000'000}, kReload},
    {"envoy", "config", Path{&Settings::envoy_config}, kReload},
    {"envoy", "charge", Choice{&Settings::envoy_charge, kChargings}, kReload},
    {"envoy", "on_error", Choice{&Settings::envoy_on_error, kEnvoyErrorAnswers}, kReload},
    {"envoy", "hash_secrets", Boolean{&Settings::envoy_hash_secrets}, kReload},
    {"log", "level", Choice{&Settings::log_level, kLogLevels}, kReload, "--log-level", "The least that is logged"},
    {"log", "format", Choice{&Settings::log_format, kLogFormats}, kRestart, "--log-format",
     "With json, each line is one object"},
    {"log", "file", Path{&Settings::log_file}, kRestart},
    {"log", "audit_file", Path{&Settings::log_audit_file}, kRestart},
    {"log", "max_size", Size{&Settings::log_max_size, 1024}, kRestart},
    {"log", "max_files", Integer{&Settings::log_max_files, 0, 1000}, kRestart},
});

Complaint Assign(const Boolean& type, Settings& settings, const std::string& word) {
  return ReadBooleanValue(word, settings.*type.member);
}

Complaint Assign(const Integer& type, Settings& settings, const std::string& word) {
  if (type.may_be_auto && EqualsIgnoringCase(Trimmed(word), "auto")) {
    settings.*type.member = 0;
    return std::nullopt;
  }
  if (type.may_be_auto && ReadIntegerValue(word, type.least, type.most, settings.*type.member)) {
    return MustBe(absl::StrCat("auto, or an integer from ", type.least, " to ", type.most), word);
  }
  return ReadIntegerValue(word, type.least, type.most, settings.*type.member);
}

Complaint Assign(const Size& type, Settings& settings, const std::string& word) {
  return ReadSizeValue(word, type.least, settings.*type.member);
}

Complaint Assign(const Time& type, Settings& settings, const std::string& word) {
  return ReadTimeValue(word, type.range, settings.*type.member);
}

Complaint Assign(const Choice& type, Settings& settings, const std::string& word) {
  return ReadChoiceValue(word, type.choices, settings.*type.member);
}

Complaint Assign(const Path& type, Settings& settings, const std::string& word) {
  if (word.find('\0') != std::string::npos) return MustBe("a path", word);
  settings.*type.member = word;
  return std::nullopt;
}

Complaint Assign(const Text& type, Settings& settings, const std::string& word) {
  settings.*type.member = word;
  return std::nullopt;
}

Complaint Assign(const List& type, Settings& settings, const std::string& word) {
  const std::string item(Trimmed(word));
  if (type.items == List::Items::kHosts) {
    if (Complaint complaint = CheckHost(item)) return complaint;
  } else if (type.items == List::Items::kServerUrls) {
    if (const absl::Status status = ParseServerUrl(item).status(); !status.ok()) return std::string(status.message());
  } else if (!IpNetwork::Parse(item)) {
    return MustBe("an IP address or a network such as 10.0.0.0/8 in each item", word);
  }
  (settings.*type.member).push_back(item);
  return std::nullopt;
}

std::string ShowValue(bool value) { return value ? "true" : "false"; }
std::string ShowValue(int64_t value) { return std::to_string(value); }
std::string ShowValue(const std::string& value) { return value; }
std::string ShowValue(const std::vector<std::string>& values) { return absl::StrJoin(values, " "); }

std::optional<Conflict> FindSharedPort(const Settings& settings) {
  const std::array<std::pair<std::string, int64_t>, 6> ports = {{{"server.port", settings.port},
                                                                 {"tls.port", settings.tls_port},
                                                                 {"http.port", settings.http_port},
                                                                 {"http.tls_port", settings.http_tls_port},
                                                                 {"envoy.port", settings.envoy_port},
                                                                 {"envoy.tls_port", settings.envoy_tls_port}}};
  for (size_t later = 2; later < ports.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (ports[later].second == 0 || ports[later].second != ports[earlier].second) continue;
      return Conflict{ports[later].first, "is also " + ports[earlier].first};
    }
  }
  return std::nullopt;
}

std::optional<Conflict> FindCertificateConflict(const Settings& settings) {
  const bool has_certificate = !settings.tls_cert_file.empty();
  if (settings.tls_port != 0 && !has_certificate) return Conflict{"tls.port", "needs tls.cert_file"};
  if (settings.http_tls_port != 0 && !has_certificate) return Conflict{"http.tls_port", "needs tls.cert_file"};
  if (settings.envoy_tls_port != 0 && !has_certificate) return Conflict{"envoy.tls_port", "needs tls.cert_file"};
  if (has_certificate == settings.tls_key_file.empty()) {
    return has_certificate ? Conflict{"tls.cert_file", "needs tls.key_file"}
                           : Conflict{"tls.key_file", "needs tls.cert_file"};
  }
  // Whoever names a certificate expects encryption, and must not get plain text without a word.
  if (has_certificate && settings.tls_port == 0 && settings.http_tls_port == 0 && settings.envoy_tls_port == 0) {
    return Conflict{"tls.cert_file", "needs tls.port or http.tls_port, or envoy.tls_port"};
  }
  if (!has_certificate && !settings.tls_client_ca_file.empty()) {
    return Conflict{"tls.client_ca_file", "needs tls.cert_file"};
  }
  return std::nullopt;
}

std::optional<Conflict> FindClusterConflict(const Settings& settings) {
  const Settings defaults;
  const auto is_set = [&](const Setting& setting) { return setting.Show(settings) != setting.Show(defaults); };
  if (!settings.has_cluster()) {
    // Or else each daemon would count by itself, and allow the whole limit.
    const auto* stray =
        std::ranges::find_if(kSettings, [&](const Setting& of) { return of.section == "cluster" && is_set(of); });
    return stray != kSettings.end() ? std::optional(Conflict{stray->FullName(), "needs cluster.url"}) : std::nullopt;
  }
  if (const std::string_view fault = FindPrefixFault(settings.cluster_prefix); !fault.empty()) {
    return Conflict{"cluster.prefix", std::string(fault)};
  }
  if (settings.durability == "always") {
    return Conflict{"storage.durability",
                    "cannot be always with a cluster, whose failover may forget the last charges"};
  }
  if (settings.max_memory != defaults.max_memory) {
    return Conflict{"ratelimit.max_memory", "has no effect with a cluster: set maxmemory on its servers"};
  }
  if (settings.max_disk != defaults.max_disk) {
    return Conflict{"storage.max_disk", "has no effect with a cluster, whose servers keep all keys in memory"};
  }
  if (settings.events_retention_ms != defaults.events_retention_ms) {
    return Conflict{"events.retention",
                    "has no effect with a cluster: set hotkv.events-retention-seconds on its servers"};
  }
  if (settings.events_max_size != defaults.events_max_size) {
    return Conflict{"events.max_size", "has no effect with a cluster: set hotkv.events-max-size on its servers"};
  }
  if (settings.max_limiters != defaults.max_limiters) {
    return Conflict{"ratelimit.max_limiters", "has no effect with a cluster: set hotkv.max-limiters on its servers"};
  }
  return std::nullopt;
}

}  // namespace

Complaint Setting::Set(Settings& settings, const std::vector<std::string>& words) const {
  if (const auto* list = std::get_if<List>(&type)) (settings.*list->member).clear();
  for (const std::string& word : words) {
    Complaint complaint = std::visit([&](const auto& of) { return Assign(of, settings, word); }, type);
    if (complaint) return complaint;
  }
  return std::nullopt;
}

Complaint Setting::Doubt(const std::vector<std::string>& words) const {
  if (const auto* size = std::get_if<Size>(&type)) return DoubtSize(words.front(), size->least_likely);
  if (const auto* time = std::get_if<Time>(&type); time != nullptr && time->least_likely_ms > 0) {
    // Zero is the same in every unit.
    return words.front() == "0" ? std::nullopt : DoubtMilliseconds(words.front(), time->least_likely_ms);
  }
  return std::holds_alternative<Path>(type) ? DoubtPath(words.front()) : std::nullopt;
}

std::string Setting::Show(const Settings& settings) const {
  if (const auto* list = std::get_if<List>(&type); list != nullptr && list->items == List::Items::kServerUrls) {
    const auto add_url = [](std::string* text, const std::string& url) { *text += ParseServerUrl(url)->Show(); };
    return absl::StrJoin(settings.*list->member, " ", add_url);
  }
  if (const auto* integer = std::get_if<Integer>(&type);
      integer != nullptr && integer->may_be_auto && settings.*integer->member == 0) {
    return "auto";
  }
  return std::visit([&](const auto& of) { return ShowValue(settings.*of.member); }, type);
}

std::span<const Setting> AllSettings() { return kSettings; }

std::optional<Conflict> FindConflict(const Settings& settings) {
  if (settings.data_dir.empty()) return Conflict{"storage.data_dir", "must not be empty"};
  if (settings.port == 0 && settings.tls_port == 0 && settings.unix_socket.empty() && !settings.serves_http() &&
      !settings.serves_envoy()) {
    return Conflict{"server.port", "is 0, and there is no tls.port or server.unix_socket to listen on instead"};
  }
  if (settings.bind.empty()) return Conflict{"server.bind", "needs at least one address"};
  if (settings.tls_port != 0 && settings.tls_port == settings.port) {
    return Conflict{"tls.port", "is also server.port: set that to 0 to serve only TLS"};
  }
  if (settings.serves_envoy() && settings.envoy_config.empty()) {
    return Conflict{settings.envoy_port != 0 ? "envoy.port" : "envoy.tls_port", "needs envoy.config"};
  }
  if (!settings.serves_envoy() && !settings.envoy_config.empty()) {
    return Conflict{"envoy.config", "needs envoy.port or envoy.tls_port"};
  }
  if (std::optional<Conflict> conflict = FindSharedPort(settings)) return conflict;
  if (std::optional<Conflict> conflict = FindClusterConflict(settings)) return conflict;
  return FindCertificateConflict(settings);
}

std::vector<std::string> KeepUntilRestart(const Settings& running, Settings& wanted) {
  std::vector<std::string> names;
  for (const Setting& setting : kSettings) {
    if (setting.takes == kReload || setting.Show(running) == setting.Show(wanted)) continue;
    names.push_back(setting.FullName());
    std::visit([&](const auto& of) { wanted.*of.member = running.*of.member; }, setting.type);
  }
  return names;
}

}  // namespace hotkv
