#include "daemon/server/daemon.h"

#include <fmt/format.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "daemon/config/config_file.h"
#include "daemon/server/resources.h"
#include "daemon/service/audit_trail.h"
#include "daemon/service/declared_limiters.h"
#include "limiter/text.h"
#include "storage/rescue.h"
#include "storage/store_opener.h"

namespace hotkv {
namespace {

// A stop gives up when no batch has been saved for this long.
constexpr int64_t kStopPatienceUs = 10'000'000;

absl::Status ExplainLoadFailure(const absl::Status& failure, const std::string& data_dir) {
  const std::string cause(failure.message());
  if (absl::IsUnimplemented(failure)) return failure;
  if (!absl::IsDataLoss(failure))
    return {failure.code(), fmt::format("cannot open the store in {}: {}", data_dir, cause)};
  return absl::DataLossError(fmt::format(
      "the store in {0} is damaged: {1}. See what is wrong with `hotkv-admin verify --data-dir {0}`; `hotkv-admin "
      "dump` works if no live row is hit. Then restore a dump with `hotkv-admin restore --force`, or move the "
      "directory "
      "away to start empty",
      data_dir, cause));
}

mode_t SocketPermissions(const std::string& access) {
  if (access == "owner") return 0600;
  return access == "group" ? 0660 : 0666;
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::function<void(const std::string&)> WarnThrough(ThrottledLog& log, const Clock& clock) {
  return [&log, &clock](const std::string& message) { log.Log(Severity::kWarning, message, clock.BootTimeUs()); };
}

}  // namespace

Daemon::Daemon(CommandLine line, DataDir data_dir)
    : line_(std::move(line)),
      data_dir_(std::move(data_dir)),
      persistence_(clock_, [this] { loop_.Wake(); }),
      sessions_(service_,
                [this] {
                  const Hub::Counters& of = hub_.counters();
                  return NetworkUsage{of.bytes_in, of.bytes_out, of.dropped, of.evicted, hub_.buffered_bytes()};
                }),
      site_(service_, [this] { return MeasureClients(); }),
      grpc_(service_),
      hub_(loop_, WarnThrough(network_log_, clock_)),
      http_hub_(loop_, WarnThrough(network_log_, clock_)),
      grpc_hub_(loop_, WarnThrough(network_log_, clock_)) {
  for (const int signal : {SIGTERM, SIGINT}) loop_.OnSignal(signal, [this] { service_.stopping = true; });
  loop_.OnSignal(SIGHUP, [this] { reload_wanted_ = true; });
  service_.rescue = [this](std::string_view directory) { return Rescue(directory); };
  loop_.OnSignal(SIGUSR1, [this] {
    const absl::Status status = Rescue({}).status();
    if (!status.ok()) Log(Severity::kError, "SIGUSR1 started no rescue: " + std::string(status.message()));
  });
}

absl::Status Daemon::Run(Config config, std::optional<TlsContext> tls) {
  tls_ = std::move(tls);
  Adopt(std::move(config));
  persistence_.StartLoading(OpenerOfStore(data_dir_->store_path()),
                            static_cast<size_t>(service_.config.settings.max_memory));
  if (absl::Status status = Listen(); !status.ok()) return status;
  loop_.Run([this] { return BeforeSleep(); });
  StopListening();
  RefuseWaitingRequests();
  const bool start_failed = !outcome_.value().ok() && !control_;
  if (start_failed) hub_.FlushAndCloseAll();
  // After a failure the storage thread may be stuck in a write, so the caller ends the process without waiting for it.
  if (!outcome_.value().ok()) return *outcome_;
  // A client that sees its connection close may start the next daemon at once.
  persistence_.Close();
  control_.reset();
  const std::string saved_in = std::exchange(data_dir_, std::nullopt)->path();
  hub_.FlushAndCloseAll();
  http_hub_.CloseAll();
  grpc_hub_.CloseAll();
  Log(Severity::kInfo, "stopped, with everything saved in " + saved_in);
  return absl::OkStatus();
}

absl::Status Daemon::Listen() {
  const Settings& settings = service_.config.settings;
  const ProtocolFactory resp = [this](Link& link) { return sessions_.Open(link); };
  const ProtocolFactory http = [this](Link& link) { return site_.Open(link); };
  const ProtocolFactory grpc = [this](Link& link) { return grpc_.Open(link); };
  const TlsContext* tls = tls_ ? &*tls_ : nullptr;
  const TlsContext* grpc_tls = grpc_tls_ ? &*grpc_tls_ : nullptr;
  const std::vector<std::string>& http_bind = settings.http_bind.empty() ? settings.bind : settings.http_bind;
  const std::vector<std::string>& grpc_bind = settings.envoy_bind.empty() ? settings.bind : settings.envoy_bind;
  struct Port {
    Hub& hub;
    const std::vector<std::string>& hosts;
    int64_t number;
    const TlsContext* tls;
    ProtocolFactory factory;
    std::string_view label;
  };
  const std::vector<Port> ports = {{hub_, settings.bind, settings.port, nullptr, resp, ""},
                                   {hub_, settings.bind, settings.tls_port, tls, resp, " (TLS)"},
                                   {http_hub_, http_bind, settings.http_port, nullptr, http, " (HTTP)"},
                                   {http_hub_, http_bind, settings.http_tls_port, tls, http, " (HTTPS)"},
                                   {grpc_hub_, grpc_bind, settings.envoy_port, nullptr, grpc, " (gRPC)"},
                                   {grpc_hub_, grpc_bind, settings.envoy_tls_port, grpc_tls, grpc, " (gRPC with TLS)"}};
  for (const Port& port : ports) {
    if (port.number == 0) continue;
    for (const std::string& host : port.hosts) {
      const auto address = port.hub.ListenTcp(host, static_cast<int>(port.number), port.tls, port.factory);
      if (!address.ok()) return address.status();
      addresses_.push_back(*address + std::string(port.label));
    }
  }
  if (settings.unix_socket.empty()) return absl::OkStatus();
  addresses_.push_back(settings.unix_socket);
  return hub_.ListenUnix(settings.unix_socket, SocketPermissions(settings.unix_socket_access), resp);
}

uint64_t Daemon::BeforeSleep() {
  if (const std::optional<absl::Status> loading = outcome_ ? std::nullopt : persistence_.TakeLoadResult()) {
    if (absl::Status status = BeginServing(*loading); !status.ok()) End(std::move(status));
  }
  if (outcome_) return 0;
  if (!persistence_.loaded()) {
    if (service_.stopping) End(absl::OkStatus());
    RunDeferred();
    const uint64_t sleep_ms = persistence_.Upkeep(clock_.Read());
    return HasDeferred() ? 0 : sleep_ms;
  }

  if (!service_.stopping && std::exchange(reload_wanted_, false)) Reload();
  // Saved batches release replies, whose clients may then have more to save.
  persistence_.Pump(clock_.Read());
  RunDeferred();
  const Now now = clock_.Read();
  if (service_.stopping) ContinueStopping(now);
  const uint64_t control_sleep_ms = control_->Upkeep();
  const uint64_t sleep_ms = std::min(persistence_.Upkeep(now), control_sleep_ms);
  if (service_.stopping) ContinueStopping(now);
  return HasDeferred() ? 0 : sleep_ms;
}

bool Daemon::RunDeferred() {
  for (Hub* hub : hubs_) hub->RunDeferred();
  return HasDeferred();
}

bool Daemon::HasDeferred() const { return std::ranges::any_of(hubs_, &Hub::has_deferred); }

void Daemon::StopListening() {
  for (Hub* hub : hubs_) hub->StopListening();
}

void Daemon::RefuseWaitingRequests() {
  persistence_.waiters().WakeAll();
  // This ends, because nothing more is read.
  while (RunDeferred()) {
  }
}

http::ClientLoads Daemon::MeasureClients() const {
  const auto load_on = [](const Hub& hub, size_t connected) {
    return http::ClientLoad{connected, hub.buffered_bytes(), hub.counters().dropped, hub.counters().evicted};
  };
  return {load_on(hub_, sessions_.sessions().size()), load_on(http_hub_, site_.client_count()),
          load_on(grpc_hub_, grpc_.client_count())};
}

absl::Status Daemon::BeginServing(const absl::Status& loading) {
  const Config& config = service_.config;
  if (!loading.ok()) return ExplainLoadFailure(loading, config.settings.data_dir);
  Registry& registry = persistence_.registry();
  const Operation operation = persistence_.OperationAt(clock_.Read());
  if (absl::Status status = CheckDeclaredLimiters(config, registry, operation); !status.ok()) return status;
  const std::string loaded =
      Counted(registry.limiters().size(), "limiter") + " and " + Counted(registry.CountKeys(), "key");
  ApplyToLimiters(operation);
  control_.emplace(loop_, persistence_, data_dir_->path());
  Log(Severity::kInfo,
      fmt::format("hotkvd " HOTKV_VERSION " is ready on {}; loaded {} from {} in {} ms", fmt::join(addresses_, ", "),
                  loaded, config.settings.data_dir, (clock_.BootTimeUs() - service_.started_us) / 1000));
  if (registry.memory().full()) {
    Log(Severity::kWarning,
        "the store is larger than max_memory: all of it is kept, and new keys get OOM until it shrinks");
  }
  sd_notify(0, "READY=1");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Daemon::Rescue(std::string_view directory) {
  if (!persistence_.health().lost() || outcome_) {
    return absl::FailedPreconditionError("there is nothing to rescue: hotkvd has not found its store damaged or gone");
  }
  const std::string& configured = service_.config.settings.data_dir;
  const std::string path = directory.empty() ? configured : std::string(directory);
  absl::StatusOr<RescueSite> site = PrepareRescue(*data_dir_, path, /*may_replace=*/directory.empty());
  if (!site.ok()) return site.status();
  if (site->new_lock) {
    control_.reset();
    data_dir_ = *std::move(site->new_lock);
    control_.emplace(loop_, persistence_, data_dir_->path());
  }
  persistence_.Rescue(OpenerOfNewStore(data_dir_->store_path()), clock_.Read());
  std::string report = "Writing everything into a new store in " + Quoted(path);
  if (site->old_store) report += ". The old store is in " + Quoted(site->old_store->string());
  if (!data_dir_->IsAt(configured))
    report += ". Before the next start, move it to storage.data_dir or point that at it";
  Log(Severity::kWarning, report);
  return report;
}

void Daemon::ContinueStopping(Now now) {
  if (!last_ticket_) {
    sd_notify(0, "STOPPING=1");
    StopListening();
    last_ticket_ = persistence_.SaveSoon();
    stopping_since_us_ = now.steady_us;
  }
  if (persistence_.saved_ticket() >= *last_ticket_) {
    RunDeferred();  // Sends the replies that were held.
    End(absl::OkStatus());
  } else if (persistence_.health().lost()) {
    // Whoever has removed or replaced the whole store may have meant it, and is not overruled.
    const absl::Status loss = persistence_.health().failure();
    const bool may_rescue = !IsDisplaced(loss) && !std::exchange(rescued_at_stop_, true);
    stopping_since_us_ = now.steady_us;
    if (may_rescue && Rescue(data_dir_->path().native()).ok()) return;
    End(absl::UnavailableError("stopped without saving, since the store is damaged or gone: " +
                               std::string(loss.message())));
  } else if (now.steady_us - std::max(stopping_since_us_, persistence_.last_save().steady_us) > kStopPatienceUs) {
    End(absl::UnavailableError(fmt::format("stopped without saving the changes of the last {} s: {}",
                                           persistence_.write_behind().OldestUnsavedAgeUs(now) / 1'000'000,
                                           persistence_.health().trouble())));
  }
}

void Daemon::End(absl::Status outcome) {
  outcome_ = std::move(outcome);
  service_.stopping = true;
  loop_.Stop();
}

void Daemon::Reload() {
  sd_notify(0, "RELOADING=1");
  const absl::Status status = TryToReload();
  Stats& stats = service_.stats;
  stats.last_reload_failed = !status.ok();
  ++(status.ok() ? stats.reloads : stats.failed_reloads);
  const Config& config = service_.config;
  const std::string report =
      status.ok() ? fmt::format("reloaded {}: {} and {}", config.file, Counted(config.limiters.size(), "limiter"),
                                Counted(config.users.size(), "user"))
                  : "reload failed, and the running config stays: " + std::string(status.message());
  Log(status.ok() ? Severity::kInfo : Severity::kError, report);
  sd_notify(0, ("READY=1\nSTATUS=" + report.substr(0, report.find('\n'))).c_str());
}

absl::Status Daemon::TryToReload() {
  if (line_.config_file.empty()) return absl::FailedPreconditionError("hotkvd was started without --config");
  absl::StatusOr<Config> config = LoadConfig(line_);
  if (!config.ok()) return config.status();
  // A file that is empty or half written must not open the door.
  if (config->users.empty() && !service_.users.empty()) {
    return absl::FailedPreconditionError(config->file + " has no [[user]] left: only a restart turns passwords off");
  }
  Settings& settings = config->settings;
  const std::vector<std::string> waiting = KeepUntilRestart(service_.config.settings, settings);
  absl::StatusOr<std::optional<TlsContext>> tls = LoadCertificates(settings);
  if (!tls.ok()) return tls.status();
  const Operation operation = persistence_.OperationAt(clock_.Read());
  if (absl::Status status = CheckDeclaredLimiters(*config, persistence_.registry(), operation); !status.ok())
    return status;
  if (absl::Status status = FitToMachine(settings); !status.ok()) return status;

  // Listeners point into tls_, and stay until a restart even if the file no longer has them.
  if (tls_ && *tls) *tls_ = **tls;
  AuditReload(service_.config, service_.users, *config);
  Adopt(*std::move(config));
  ApplyToLimiters(operation);
  sessions_.ReviewAccess();
  if (!waiting.empty()) Log(Severity::kWarning, fmt::format("only a restart will change {}", fmt::join(waiting, ", ")));
  return absl::OkStatus();
}

void Daemon::Adopt(Config config) {
  service_.users = Users(config.users);
  for (DeclaredUser& user : config.users) user.password.clear();
  service_.always_sync = config.settings.durability == "always";
  const auto limit = [](Hub& hub, int64_t clients) {
    hub.set_limits({.max_connections = static_cast<size_t>(clients) + kSpareConnections,
                    .max_buffered_bytes = MaxClientBufferBytes()});
  };
  limit(hub_, config.settings.max_clients);
  limit(http_hub_, config.settings.http_max_clients);
  limit(grpc_hub_, config.settings.envoy_max_clients);
  if (tls_) grpc_tls_ = tls_->ForHttp2();
  SetLogLevel(config.settings);
  service_.config = std::move(config);
  site_.Configure();
  grpc_.Configure();
}

void Daemon::ApplyToLimiters(const Operation& operation) {
  const Config& config = service_.config;
  Registry& registry = persistence_.registry();
  registry.set_max_limiters(static_cast<size_t>(config.settings.max_limiters));
  registry.memory().set_cap(static_cast<size_t>(config.settings.max_memory));
  ApplyDeclaredLimiters(config, registry, operation);
  for (const auto& [id, limiter] : registry.limiters()) {
    if (const auto warning = LostZoneWarning(limiter->name(), limiter->policy())) Log(Severity::kWarning, *warning);
  }
  persistence_.SaveSoon();
}

}  // namespace hotkv
